"""A fault in what both engines read from a descriptor makes them agree, yet must fail `check`."""

import pytest

import clref
from clref.conformance.vectors.runner import check_known_answers
from clref.layouts.arithmetic import STANDARD
from clref.layouts.ops import OPS, elementwise, pooling
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.ops.deconvolution import Deconvolution
from clref.layouts.ops.elementwise import Eltwise
from clref.layouts.ops.gemm import Gemm
from clref.layouts.ops.lrn import Lrn
from clref.layouts.ops.pooling import Pooling
from clref.layouts.ops.reductions import Mvn, Reduce, Reduction, Softmax
from clref.layouts.ops.remapping import Border, Crop
from clref.layouts.ops.reorder import Reorder
from clref.layouts.ops.weighted import FusedActivation, Weighted
from clref.layouts.ops.window import Windowed
from clref.layouts.ops.winograd import Winograd
from clref.opencl_backend.ops import reductions as backend_reductions
from clref.reference.ops import reductions as reference_reductions


def altered(owner, name, change):
    """The fault that passes the result of a method, or of a function, through `change`."""
    right = getattr(owner, name)
    return owner, name, lambda *args: change(right(*args))


def without_dilation(slides):
    return [slide._replace(dilation=1) for slide in slides]


def rows_for_columns(op):
    if op.transform == "weights_2x3_columns":
        vars(op)["transform"] = "weights_2x3_rows"


# By name: the op, and the arguments of setattr.
FAULTS = {
    "crop ignores its offsets": ("crop", Crop, "start", lambda op, source: (0,) * len(source.shape)),
    "border exchanges its sides": ("border", *altered(Border, "widths", lambda w: [p[::-1] for p in w])),
    "an average counts no padding": ("pooling", Pooling, "counted_margin", lambda op, slide: 0),
    "pooling ignores dilation": ("pooling", *altered(Pooling, "slides", without_dilation)),
    "pooling has one output": ("pooling", pooling, "_rounded_up", lambda slide: 1),
    "off the input is always 0": ("binary_convolution", BinaryConvolution, "off_input", 0),
    "gemm never adds": ("gemm", Gemm, "adds", lambda op, inputs: False),
    "gemm always adds": ("gemm", Gemm, "adds", lambda op, inputs: "input2" in inputs),
    "lrn is always across": ("lrn", Lrn, "is_across", True),
    "lrn reaches back": ("lrn", Lrn, "reach_back", property(lambda op: op.size // 2)),
    "lrn divides by the size": ("lrn", Lrn, "dividers", property(lambda op: (op.size, op.size))),
    "reorder drops the mean": ("reorder", Reorder, "uses_mean", lambda op, inputs: False),
    "eltwise is always real": ("eltwise", Eltwise, "is_real", lambda op, inputs: True),
    "eltwise gives another type": ("eltwise", *altered(Eltwise, "output_dtypes", lambda t: t[::-1])),
    "reduce is always real": ("reduce", Reduce, "is_real", lambda op, inputs: True),
    "reduce drops an axis": ("reduce", *altered(Reduction, "reduced", lambda places: places[-1:])),
    "softmax is over f": ("softmax", Softmax, "reduced_axes", lambda op, source: "f"),
    "mvn stays in a channel": ("mvn", Mvn, "reduced_axes", lambda op, source: "yx"),
    "the accumulation is ignored": ("fully_connected", Weighted, "arithmetic", lambda op, inputs: STANDARD),
    "the activation is dropped": ("convolution", FusedActivation, "of", lambda spec: FusedActivation()),
    "a convolution is short": ("convolution", *altered(Windowed, "spatial_size", lambda s: (1, s[1]))),
    "a deconvolution is short": (
        "deconvolution",
        *altered(Deconvolution, "spatial_size", lambda s: (1, s[1])),
    ),
    "winograd takes rows for columns": ("winograd", Winograd, "__post_init__", rows_for_columns),
    "broadcast refuses sound inputs": ("broadcast", Broadcast, "input_order", (0, 1, 2, 3)),
    "winograd refuses sound inputs": ("winograd", Winograd, "is_6x3", False),
}


def assert_known_answers_fail(op, folder):
    tallies = check_known_answers([op], (), folder)
    assert tallies
    assert clref.replay(tallies[0].failures[0].saved).verdict == "fail"


@pytest.mark.parametrize("name", FAULTS)
def test_a_known_answer_shows_the_fault(name, monkeypatch, tmp_path):
    op, *fault = FAULTS[name]
    monkeypatch.setattr(*fault)
    assert_known_answers_fail(op, tmp_path)


def test_check_fails_although_the_engines_agree(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(*FAULTS["crop ignores its offsets"][1:])
        summary = clref.check(kernels=["crop_general"], examples=0, save_to=tmp_path)
    (failed,) = [tally for tally in summary.tallies if tally.failed]
    assert (summary.verdict, failed.group) == ("fail", "vectors")
    assert clref.replay(failed.failures[0].saved).verdict == "pass"


def test_a_wrong_alias(monkeypatch, tmp_path):
    monkeypatch.setitem(elementwise.FUNCTION_ALIASES, "logistic", "softsign")
    assert_known_answers_fail("activation", tmp_path)


def test_a_softmax_sum_of_too_few_bits(monkeypatch, tmp_path):
    for module in (reference_reductions, backend_reductions):
        monkeypatch.setattr(module, "fraction_bits", lambda terms: 12)
    assert_known_answers_fail("softmax", tmp_path)


def test_only_the_ops_that_are_checked_are_run(monkeypatch, tmp_path):
    assert check_known_answers(OPS, (), tmp_path) == []
    monkeypatch.setattr(*FAULTS["crop ignores its offsets"][1:])
    assert check_known_answers(["tile"], (), tmp_path) == []
    assert [tally.name for tally in check_known_answers(["network"], (), tmp_path)] == ["definitions.json"]
