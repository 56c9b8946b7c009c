"""Each check is shown to be able to fail: a planted fault is caught, shrunk, saved and replayed."""

import dataclasses
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import clref
from clref.conformance.check import batch, runner
from clref.conformance.core import archive
from clref.conformance.core.case import Symptom
from clref.conformance.core.python_loader import load_plugins
from clref.layouts import catalog
from clref.layouts.format import Digit
from clref.opencl_backend.runtime.programs import KERNELS
from clref.opencl_backend.selection import registry
from clref.reference import conversion, ops
from clref.reference.ops import reorder

STORE = "STORE_ANY(OUTPUT, output, AT(OUTPUT, c), convert_any(type, TYPE(OUTPUT), bits));"
CRASH = "*(volatile __global int*)((size_t)params[0] * 0) = 1;"
# What stands in the place of the general reorder's store. A parameter picks one, so that all share a build.
STATEMENTS = {
    "right": STORE,
    "misreads": f"if (c[1] == 16) from[1] = 0, bits = LOAD_ANY(INPUT, input, AT(INPUT, from)); {STORE}",
    "stops at feature 16": f"if (c[1] < 16) {STORE}",
    "writes slot 0": f"{STORE} if (AT4(OUTPUT, 0, 0, 0, 0) > 0) STORE_ANY(OUTPUT, output, 0, 0);",
    "writes byte -1": f"{STORE} output[-1] = 0;",
    "writes byte 2048": f"{STORE} if (COUNT(OUTPUT) == 1 && AT(OUTPUT, c) == 0) output[2048] = 0;",
    "writes to the input": f"{STORE} ((__global uchar*)input)[-3] = 1;",
    "crashes": f"{STORE} {CRASH}",
    "stores nothing, and crashes on i8": f"if (TYPE(INPUT) == TYPE_I8) {CRASH}",
    "hangs": f"{STORE} while (*(volatile __global const long*)params) {{}}",
}
PLUGIN = """
from pathlib import Path

import clref
from clref.opencl_backend.ops.reorder import ReorderGeneral

@clref.register
class Faulty(ReorderGeneral):
    name = "faulty"
    source = Path(__file__).with_name("faulty.cl")

    def params(self, problem, device):
        return {{**super().params(problem, device), "FAULT": {number}}}
"""


@pytest.fixture
def plant(tmp_path):
    """Writes and loads a plugin, whose kernel has the statement of this name. Gives the plugin's path."""
    text = (KERNELS / "reorder_general.cl").read_text().replace("void reorder_general", "void faulty")
    assert STORE in text
    branches = [f"if (FAULT == {number}) {{ {each} }}" for number, each in enumerate(STATEMENTS.values())]
    (tmp_path / "faulty.cl").write_text(text.replace(STORE, "\n".join(branches)))

    def write_and_load(name):
        number = list(STATEMENTS).index(name)
        plugin = tmp_path / f"plugin_{number}.py"
        plugin.write_text(PLUGIN.format(number=number))
        load_plugins([plugin])
        return plugin

    yield write_and_load
    registry.unregister("faulty")


def only_failure(folder, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_FAILURES_ENOUGH", 1)
        summary = clref.check(examples=10, save_to=folder, **options)
    assert (summary.verdict, summary.exit_status) == ("fail", 1)
    failure = summary.total.failures[0]
    assert clref.replay(failure.saved, isolated=False).verdict == "fail"
    return failure


@pytest.mark.parametrize(
    ("fault", "tensor", "kind"),
    [
        ("misreads", "output", "wrong"),
        ("stops at feature 16", "output", "never written"),
        ("writes slot 0", "output", "written in padding"),
        ("writes byte -1", "output", "written before the start"),
        ("writes byte 2048", "output", "written past the end"),
        ("writes to the input", "input", "written before the start"),
    ],
)
def test_in_a_kernel(fault, tensor, kind, tmp_path, plant):
    plant(fault)
    failure = only_failure(tmp_path, kernels=["faulty"])
    (finding,) = archive.load(failure.saved).findings()
    assert (finding.tensor, finding.kind) == (tensor, kind)
    assert finding.layout.count <= 17, "it was not shrunk"
    assert f"offset {finding.offsets[0]} (" in failure.text

    plant("right")
    assert clref.replay(failure.saved, isolated=False).verdict == "pass"


def test_in_a_file_that_was_edited_since_the_last_run(tmp_path, plant):
    plant("right")
    options = {"kernels": ["faulty"], "formats": ["bfyx"], "examples": 0, "save_to": tmp_path}
    assert clref.check(**options).verdict == "pass"
    (tmp_path / "faulty.cl").write_text("#error edited")
    (failure,) = clref.check(**options).total.failures
    assert "edited" in failure.text


def rounds_to_integers(values, dtype):
    return conversion.convert(
        np.rint(values) if values.dtype.kind == "f" and not dtype.is_float else values, dtype
    )


def truncates_floats(values, dtype):
    return conversion.narrow_toward_zero(values.astype(np.float64), dtype)


@pytest.mark.parametrize(
    ("module", "convert"),
    [(reorder, truncates_floats), (ops, rounds_to_integers)],
    ids=["to the type of a mean", "to the type of the output"],
)
def test_in_the_reference(module, convert, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "convert", convert)
        failure = only_failure(tmp_path, kernels=["reorder_general"])
    assert clref.replay(failure.saved, isolated=False).verdict == "pass"


def test_in_a_format_row(tmp_path, monkeypatch):
    """Both engines read the wrong row and agree; the known answers do not."""
    right = catalog.FORMATS["os_is_yx_osv16_isv4"]
    wrong = dataclasses.replace(right, digits=tuple(map(Digit.parse, "b/16 f/4 x y b%16 f%4".split())))  # noqa: SIM905
    with monkeypatch.context() as patch:
        patch.setitem(catalog.FORMATS, right.name, wrong)
        failure = only_failure(tmp_path, kernels=["reorder_general"], formats=[right.name])
    assert right.name in failure.text
    assert clref.replay(failure.saved).verdict == "pass"


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("crashes", Symptom.CRASHED),
        pytest.param("hangs", Symptom.HUNG, marks=pytest.mark.slow),
        ("right", Symptom.NO_BUILD),
    ],
)
def test_a_kernel_that_gives_no_result(fault, symptom, tmp_path, plant, cli, monkeypatch):
    # Each try at a smaller case costs a process or a build.
    monkeypatch.setitem(runner._COSTLY_TRIES, symptom, min(1, runner._COSTLY_TRIES[symptom]))
    plugin, is_hung = plant(fault), symptom is Symptom.HUNG
    if symptom is Symptom.NO_BUILD:
        (tmp_path / "faulty.cl").write_text("not valid")
    options = ["--kernel", "faulty", "--dtype", "f32", "--examples", 0, "--timeout", 15 if is_hung else 120]
    (failure,) = json.loads(cli("check", "--plugin", plugin, *options, "--json", status=1))["failures"]
    assert failure["symptom"] == symptom
    options = ["--offline"] if is_hung else ["--plugin", plugin]
    assert symptom in cli("replay", failure["case"], *options, status=1)


def test_a_crash_does_not_hide_the_failures_before_it(tmp_path, plant, monkeypatch):
    monkeypatch.setitem(runner._COSTLY_TRIES, Symptom.CRASHED, 0)
    monkeypatch.setattr(runner, "_SHRINK_TRIES", 0)
    plugin = plant("stores nothing, and crashes on i8")
    summary = clref.check(kernels=["faulty"], plugins=[plugin], jobs=1, save_to=tmp_path)
    unwritten, crashed = summary.total.failures
    assert "never written" in unwritten.text
    assert "crashed" in crashed.text
    assert summary.total.failed >= 2


def test_the_rules_of_2018_are_found_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    try:
        runpy.run_path(
            str(Path(__file__).parents[3] / "examples" / "fb_io_b8_f8_2018.py"), run_name="__main__"
        )
    finally:
        registry.unregister("fb_io_b8_f8_2018")
    assert "cannot launch: global size (10, 1, 1)" in capsys.readouterr().out
    dropped, unlaunched = sorted(
        map(archive.load, tmp_path.glob("*/*.npz")), key=lambda case: case.description["error"]
    )
    assert unlaunched.layouts["output"].shape == (40, 8, 1, 1)
    # One input beyond a multiple of 8, and it is dropped.
    assert dropped.layouts["input"].shape == (8, 1, 1, 1)
    assert not dropped.findings()[0].actual.any()
