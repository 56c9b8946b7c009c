import numpy as np
import pytest

from clref import Layout, pack
from clref.conformance.core.allocation import Allocation
from clref.conformance.core.comparison import compare
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.conformance.executors.built_in import built_in_case
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem

LAYOUT = Layout.parse("f32:b_fs_yx_fsv4:1x3x1x2:x=1+0")
NAN, OTHER_NAN, MINUS_ZERO = 0x7FC00000, 0xFFC00001, 0x80000000


def kinds(offset, expected, actual, is_output=True, exact_nan=True, lanes=Lanes.UNTOUCHED):
    buffers = np.zeros((2, LAYOUT.size_elements + 4), np.uint32)
    buffers[:, offset + 2] = expected, actual
    before, after = (Allocation(LAYOUT, 8, each.view(np.uint8)) for each in buffers)
    tolerance = Tolerance(lanes=lanes, exact_nan=exact_nan)
    return [each.kind for each in compare("t", before, after, before.data if is_output else None, tolerance)]


@pytest.mark.parametrize(
    ("offset", "kind"),
    [
        (-1, "written before the start"),
        (0, "written in padding"),
        (3, "written in spare lanes"),
        (4, "wrong"),
        (12, "written past the end"),
    ],
)
def test_regions(offset, kind):
    assert kinds(offset, 0, 1) == [kind]


def test_only_computed_nans_in_the_data_are_alike():
    assert kinds(4, NAN, OTHER_NAN, exact_nan=False) == []
    assert kinds(4, NAN, OTHER_NAN) == kinds(4, 0, MINUS_ZERO, exact_nan=False) == ["wrong"]
    assert kinds(0, NAN, OTHER_NAN, exact_nan=False) == ["written in padding"]
    assert kinds(4, 0, 1, is_output=False) == ["changed"]


@pytest.mark.parametrize(
    ("lanes", "kept", "zeroed", "changed"),
    [
        (Lanes.FREE, [], [], []),
        (Lanes.ZERO, ["not zeroed in spare lanes"], [], ["written in spare lanes"]),
        (Lanes.UNTOUCHED, [], ["written in spare lanes"], ["written in spare lanes"]),
        (Lanes.UNTOUCHED_OR_ZERO, [], [], ["written in spare lanes"]),
    ],
)
def test_the_rules_for_lanes(lanes, kept, zeroed, changed):
    assert [kinds(7, 5, after, lanes=lanes) for after in (5, 0, 6)] == [kept, zeroed, changed]


def test_inputs_are_dirty_and_outputs_marked():
    array, masks = np.ones(LAYOUT.shape, np.float32), LAYOUT.masks()
    for seed in range(8):
        case = built_in_case(Problem(Reorder(), {"input": LAYOUT}, LAYOUT), {"input": array}, seed)
        assert np.array_equal(case.inputs["input"], array)
        assert (case.before["input"].buffer.view("u4") != pack(array, LAYOUT).view("u4"))[
            ~masks["data"]
        ].all()
        marked = case.before["output"].buffer.view("f4")
        assert np.array_equal(marked == 0, masks["lane"])
        assert np.isfinite(marked).all()
