import numpy as np
import pytest

from clref import Layout, pack, unpack
from clref.conformance.core.allocation import dirty_input, inner, marked_output
from clref.conformance.core.comparison import compare

LAYOUT = Layout.parse("f32:b_fs_yx_fsv4:1x3x1x2:x=1+0")
NAN, OTHER_NAN, MINUS_ZERO = 0x7FC00000, 0xFFC00001, 0x80000000


def kinds(offset, expected, actual, **options):
    buffers = np.zeros((2, LAYOUT.size_elements + 4), np.uint32)
    buffers[:, offset + 2] = expected, actual
    return [each.kind for each in compare(*buffers.view(np.uint8), LAYOUT, guard_bytes=8, **options)]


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
    assert kinds(4, 0, 1, tensor="input") == ["changed"]


def test_inputs_are_dirty_and_outputs_marked():
    array, masks = np.ones(LAYOUT.shape, np.float32), LAYOUT.masks()
    for seed in range(8):
        dirty = inner(dirty_input(np.random.default_rng(seed), array, LAYOUT))
        assert np.array_equal(unpack(dirty, LAYOUT), array)
        assert (dirty.view("u4") != pack(array, LAYOUT).view("u4"))[~masks["data"]].all()
        marked = inner(marked_output(np.random.default_rng(seed), LAYOUT)).view("f4")
        assert np.array_equal(marked == 0, masks["lane"])
        assert np.isfinite(marked).all()
