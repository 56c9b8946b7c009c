"""The names, parameters and attributes of the first release are still there. Additions are allowed."""

import ast
import importlib
import inspect
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import find

import clref

HERE = Path(__file__).parent
RELEASED = tomllib.loads((HERE / "names.toml").read_text())
LAYOUT = "f32:b_fs_yx_fsv16:1x17x2x2:x=1"
ARRAY = np.arange(68, dtype=np.float32).reshape(1, 17, 2, 2)
DUMP = HERE.parents[1] / "examples" / "dumps" / "cpu.txt"
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def first(strategy):
    return find(strategy, lambda drawn: True)


def case():
    return first(clref.strategies.cases("reorder", kernel="reorder_general"))


def network():
    made = clref.networks.Network()
    made.reorder(made.input("x", LAYOUT), format="bfyx", name="last")
    return made


def network_report():
    return clref.networks.compare_network(network(), {"x": ARRAY}, save_to=None)


def summary():
    return clref.replay(HERE / "cases" / "check.npz", offline=True)


def finding():
    """From a saved run in which the first byte of the output's guard is said to have changed."""
    saved = clref.run_case(case()).archive()
    saved.arrays["actual_output"][0] ^= 1
    return saved.findings()[0]


OBJECTS = {
    "case": case,
    "problem": lambda: case().problem,
    "build": lambda: case().build,
    "report": lambda: clref.run_case(case()),
    "archive": lambda: clref.run_case(case()).archive(),
    "finding": finding,
    "summary": summary,
    "tally": lambda: summary().total,
    "failure": lambda: summary().total.failures[0],
    "network": network,
    "layer": lambda: network().layers[0],
    "plan": lambda: clref.networks.plan_network(network()),
    "planned_network": lambda: clref.networks.PlannedNetwork(network()),
    "network_case": lambda: first(clref.strategies.networks()),
    "network_report": network_report,
    "layout": lambda: clref.Layout.parse(LAYOUT),
    "location": lambda: clref.Layout.parse(LAYOUT).locate(0),
    "dtype": lambda: first(clref.strategies.dtypes()),
    "format": lambda: first(clref.strategies.formats()),
    "arithmetic": lambda: clref.Arithmetic(),
    "dispatch": lambda: clref.Dispatch((1,)),
    "kernel": lambda: type("Mine", (clref.Kernel,), {"name": "mine", "op": "reorder"})(),
    "support_key": lambda: clref.SupportKey(),
    "reference": lambda: clref.Reference(),
    "reference_tensor": lambda: clref.Reference().tensor(ARRAY, LAYOUT),
    "opencl": lambda: clref.OpenCL(),
    "opencl_tensor": lambda: clref.OpenCL().tensor(ARRAY, LAYOUT),
    "buffer_map": lambda: clref.BufferMap(LAYOUT),
    "explanation": lambda: clref.explain(LAYOUT),
    "formula_report": lambda: clref.check_formula("f32:bfyx:1x1x1x2", "x"),
    "dump": lambda: clref.read_dump(DUMP),
    "difference": lambda: clref.compare_dumps(clref.read_dump(DUMP), clref.read_dump(DUMP)),
    "identification": lambda: clref.identify(ARRAY, ARRAY, max_padding=0),
    "host_layout": lambda: clref.host.HostLayout("f32", "bfyx", {"f": 2}),
    "departure": lambda: clref.host.departures("f32:os_is_yx_isa8_osv8_isv4:1x32x1x1:x=0+1")[0],
}


def released_parameters(text):
    """The parameters in "name(a, *, b=1)". A default of ... stands for one that is no literal."""
    arguments = ast.parse(f"def {text}: pass").body[0].args
    kind, positional = inspect.Parameter, arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    nodes = dict(zip(positional + arguments.kwonlyargs, defaults + arguments.kw_defaults, strict=True))
    groups = {
        kind.POSITIONAL_ONLY: arguments.posonlyargs,
        kind.POSITIONAL_OR_KEYWORD: arguments.args,
        kind.VAR_POSITIONAL: filter(None, [arguments.vararg]),
        kind.KEYWORD_ONLY: arguments.kwonlyargs,
        kind.VAR_KEYWORD: filter(None, [arguments.kwarg]),
    }
    return [
        kind(each.arg, how, default=ast.literal_eval(nodes[each]) if nodes.get(each) else kind.empty)
        for how, group in groups.items()
        for each in group
    ]


def breaks(owner, pinned):
    """Each way in which a use of `pinned`, a name or a name with parameters, would no longer work."""
    name = pinned.partition("(")[0]
    if not hasattr(owner, name):
        yield f"{name} is gone"
        return
    if name == pinned:
        return
    today, released = dict(inspect.signature(getattr(owner, name)).parameters), released_parameters(pinned)
    order = [each.name for each in released if each.kind in POSITIONAL]
    if list(today)[: len(order)] != order:
        yield f"{name} no longer starts with {order}"
    for old in released:
        new = today.pop(old.name, None)
        if new is None or new.kind != old.kind:
            yield f"{name} has lost {old.name}, or takes it in another way"
        elif old.default is ... and new.default is new.empty:
            yield f"{name} now requires {old.name}"
        elif old.default not in (..., old.empty) and new.default != old.default:
            yield f"{name} has another default for {old.name}"
    for new in today.values():
        if new.default is new.empty and new.kind not in VARIADIC:
            yield f"{name} now requires {new.name}"


@pytest.mark.parametrize("name", RELEASED["modules"])
def test_modules(name):
    module, pinned = importlib.import_module(name), RELEASED["modules"][name]
    assert [fault for each in pinned for fault in breaks(module, each)] == []
    assert {each.partition("(")[0] for each in pinned} <= set(module.__all__)


@pytest.mark.parametrize("name", RELEASED["objects"])
def test_objects(name):
    made = OBJECTS[name]()
    assert [fault for each in RELEASED["objects"][name] for fault in breaks(made, each)] == []


@pytest.mark.parametrize("engine_name", ["Reference", "OpenCL"])
def test_ops(engine_name):
    engine = getattr(clref, engine_name)()
    assert [fault for each in RELEASED["ops"] for fault in breaks(engine, each)] == []


def test_every_op_is_a_method_of_a_network():
    assert {each.partition("(")[0] for each in RELEASED["ops"]} <= set(dir(clref.networks.Network()))


def test_the_kernel_class_that_an_example_derives_from():
    from clref.opencl_backend.ops.fb_io_b8_f8 import FbIoB8F8

    assert issubclass(FbIoB8F8, clref.Kernel)
    assert isinstance(FbIoB8F8.release, str)


@pytest.mark.parametrize(
    ("today", "is_compatible"),
    [
        (lambda a, b=1, *, c=print: 0, True),
        (lambda a=0, b=1, d=2, *, e=3, c=None: 0, True),
        (lambda b, a=1, *, c=print: 0, False),
        (lambda a, d=0, b=1, *, c=print: 0, False),
        (lambda a, /, b=1, *, c=print: 0, False),
        (lambda a, b=2, *, c=print: 0, False),
        (lambda a, b=1: 0, False),
        (lambda a, b=1, *, c: 0, False),
        (lambda a, b=1, *, c=print, d: 0, False),
    ],
)
def test_the_comparison_of_parameters(today, is_compatible):
    faults = list(breaks(type("Owner", (), {"f": today}), "f(a, b=1, *, c=...)"))
    assert (not faults) == is_compatible
