"""Each check is shown to be able to fail: a planted fault is caught, shrunk, saved and replayed."""

import dataclasses
import json
import runpy
from pathlib import Path

import numpy as np
import pytest

import clref
from clref.conformance.check import runner
from clref.conformance.core import archive
from clref.conformance.core.case import Symptom
from clref.layouts import catalog
from clref.layouts.format import Digit
from clref.opencl_backend.ops.reorder import ReorderGeneral
from clref.opencl_backend.runtime.programs import KERNELS
from clref.opencl_backend.selection import registry
from clref.reference import conversion, ops
from clref.reference.ops import reorder

STORE = "STORE_ANY(OUTPUT, output, AT(OUTPUT, c), convert_any(type, TYPE(OUTPUT), bits));"
PLUGIN = """
import clref
from clref.opencl_backend.ops.reorder import ReorderGeneral

@clref.register
class Faulty(ReorderGeneral):
    name = "faulty"
    source = {source!r}
"""


def faulty_source(folder, statement):
    """The general reorder with `statement` in the place of its store, which STORE stands for."""
    text = (KERNELS / "reorder_general.cl").read_text()
    assert STORE in text
    path = folder / "faulty.cl"
    path.write_text(
        text.replace(STORE, statement.replace("STORE;", STORE)).replace("void reorder_general", "void faulty")
    )
    return path


def only_failure(folder, **options):
    summary = clref.check(examples=10, save_to=folder, **options)
    assert (summary.verdict, summary.exit_status) == ("fail", 1)
    failure = summary.total.failures[0]
    assert clref.replay(failure.saved, isolated=False).verdict == "fail"
    return failure


@pytest.mark.parametrize(
    ("statement", "tensor", "kind"),
    [
        (
            "if (c[1] == 16) from[1] = 0, bits = LOAD_ANY(INPUT, input, AT(INPUT, from)); STORE;",
            "output",
            "wrong",
        ),
        ("if (c[1] < 16) STORE;", "output", "never written"),
        (
            "STORE; if (AT4(OUTPUT, 0, 0, 0, 0) > 0) STORE_ANY(OUTPUT, output, 0, 0);",
            "output",
            "written in padding",
        ),
        ("STORE; output[-1] = 0;", "output", "written before the start"),
        (
            "STORE; if (COUNT(OUTPUT) == 1 && AT(OUTPUT, c) == 0) output[2048] = 0;",
            "output",
            "written past the end",
        ),
        ("STORE; ((__global uchar*)input)[-3] = 1;", "input", "written before the start"),
    ],
)
def test_in_a_kernel(statement, tensor, kind, tmp_path, register):
    register(
        type("Faulty", (ReorderGeneral,), {"name": "faulty", "source": faulty_source(tmp_path, statement)})
    )
    failure = only_failure(tmp_path, kernels=["faulty"])
    (finding,) = archive.load(failure.saved).findings()
    assert (finding.tensor, finding.kind) == (tensor, kind)
    assert finding.layout.count <= 17, "it was not shrunk"
    assert f"offset {finding.offsets[0]} (" in failure.text

    register(
        type(
            "Faulty",
            (ReorderGeneral,),
            {"name": "faulty", "source": faulty_source(tmp_path, "STORE;").rename(tmp_path / "mended.cl")},
        )
    )
    assert clref.replay(failure.saved, isolated=False).verdict == "pass"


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
    ("statement", "symptom"),
    [
        ("STORE; *(volatile __global int*)((size_t)params[0] * 0) = 1;", "crashed"),
        ("STORE; while (*(volatile __global const long*)params) {}", "hung"),
        ("STORE; not valid", "does not compile"),
    ],
)
def test_a_kernel_that_gives_no_result(statement, symptom, tmp_path, run_cli):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(PLUGIN.format(source=str(faulty_source(tmp_path, statement))))
    timeout = 10 if symptom == "hung" else 120
    try:
        result = run_cli(
            "check",
            "--plugin",
            plugin,
            "--kernel",
            "faulty",
            "--dtype",
            "f32",
            "--timeout",
            timeout,
            "--json",
        )
    finally:
        registry.unregister("faulty")
    (failure,) = json.loads(result.stdout)["failures"]
    assert (result.exit_code, failure["symptom"]) == (1, symptom)
    options = ["--offline"] if symptom == "hung" else ["--plugin", plugin]
    replayed = run_cli("replay", failure["case"], *options)
    assert replayed.exit_code == 1
    assert symptom in replayed.stdout


def test_a_crash_does_not_hide_the_failures_before_it(tmp_path, monkeypatch):
    monkeypatch.setitem(runner._COSTLY_TRIES, Symptom.CRASHED, 0)
    crash = "if (TYPE(INPUT) == TYPE_I8) *(volatile __global int*)((size_t)params[0] * 0) = 1;"
    plugin = tmp_path / "plugin.py"
    plugin.write_text(PLUGIN.format(source=str(faulty_source(tmp_path, crash))))
    try:
        summary = clref.check(kernels=["faulty"], plugins=[plugin], jobs=1, save_to=tmp_path)
    finally:
        registry.unregister("faulty")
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
