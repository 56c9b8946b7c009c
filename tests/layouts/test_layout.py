import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clref import Error, Layout, strategies
from clref.layouts.catalog import CLDNN_FORMATS, FORMATS, NAMES_OF_2019
from clref.layouts.format import Format
from clref.layouts.index_expression import index_expression

EXAMPLE = Layout("f16", "b_fs_yx_fsv16", {"b": 2, "f": 17, "y": 3, "x": 5}, lower={"x": 1}, upper={"x": 2})


def test_a_worked_example():
    assert Layout.parse("f16:b_fs_yx_fsv16:2x17x3x5:x=1+2") == EXAMPLE
    assert EXAMPLE.buffer_extents == {"b": 2, "f": 32, "y": 3, "x": 8}
    assert (EXAMPLE.size_elements, EXAMPLE.size_bytes) == (1536, 3072)
    assert EXAMPLE.offset(b=1, f=16, y=2, x=4) == 768 + 384 + 2 * 128 + 5 * 16
    assert EXAMPLE.offset(x=-1) == 0
    assert EXAMPLE.locate(0) == ("padding", {"b": 0, "f": 0, "y": 0, "x": -1})
    # Padding in x and a spare lane in f: the lane wins.
    assert EXAMPLE.locate(385) == ("lane", {"b": 0, "f": 17, "y": 0, "x": -1})
    assert EXAMPLE.locate(1536) == EXAMPLE.locate(-1) == ("outside", None)


def test_there_are_43_formats_under_both_names():
    assert len(set(CLDNN_FORMATS)) == 43
    for later, old in NAMES_OF_2019.items():
        assert Layout("f32", old, {}) == Layout("f32", later, {})


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=12)
@given(data=st.data())
def test_laws(format, data):
    layout = data.draw(strategies.layouts(format, max_elements=1000))
    offsets, masks = layout.offsets(), layout.masks()
    assert (offsets.shape, offsets.dtype) == (layout.shape, np.int64)
    assert np.array_equal(np.sort(offsets, None), np.flatnonzero(masks["data"])), (
        "two elements share an offset"
    )
    assert (sum(mask.astype(int) for mask in masks.values()) == 1).all()
    assert masks["padding"].sum() == np.prod(list(layout.padded_extents.values())) - layout.count

    index = tuple(data.draw(st.integers(0, extent - 1)) for extent in layout.shape)
    coordinate = dict(zip(layout.axes, index, strict=True))
    assert layout.offset(**coordinate) == offsets[index]
    assert layout.locate(offsets[index]) == ("data", coordinate)
    assert eval(index_expression(layout, divide="//"), coordinate) == offsets[index]

    offset = data.draw(st.integers(0, layout.size_slots - 1))
    region, coordinate = layout.locate(offset)
    assert masks[region][offset]
    assert region == "lane" or layout.offset(**coordinate) == offset


@given(strategies.layouts(), strategies.layouts(), st.floats())
def test_text_equality_and_order_agree(first, second, fill):
    first = first.replace(fill=fill)
    for copy in (Layout.parse(str(first)), pickle.loads(pickle.dumps(first)), eval(repr(first))):
        assert copy == first
        assert hash(copy) == hash(first)
    assert (first < second) + (first == second) + (first > second) == 1


def test_the_pair_that_clDNN_orders_both_ways():
    small, large = Layout.parse("f32:bfyx:1x1x1x1:x=1+0"), Layout.parse("f32:bfyx:2x1x1x1")
    assert small < large
    assert not large < small


def test_fill_values():
    assert Layout.parse("f32:bfyx:1x1x1x1:fill=-0") != Layout.parse("f32:bfyx:1x1x1x1")
    assert Layout.parse("i64:bfyx:1x1x1x1:fill=9223372036854775807").fill == 2**63 - 1
    assert Layout.parse("i8:bfyx:1x1x1x1:fill=-2.9").fill == -2


def test_padding_operations():
    other = EXAMPLE.with_padding({"y": 1}, {"x": 3}, fill=2)
    assert str(other) == "f16:b_fs_yx_fsv16:2x17x3x5:y=1+0,x=0+3,fill=2"
    assert str(EXAMPLE.max_padding(other)) == "f16:b_fs_yx_fsv16:2x17x3x5:y=1+0,x=1+3"
    with pytest.raises(AttributeError):
        EXAMPLE.shape = (1, 1, 1, 1)


def test_huge_layouts_are_exact_and_allocate_nothing():
    layout = Layout("i64", "b_fs_yx_fsv16", (2**20, 17, 2**20, 2**20))
    last = {"b": 2**20 - 1, "f": 16, "y": 2**20 - 1, "x": 2**20 - 1}
    assert layout.size_bytes == 2**68
    assert layout.offset(**last) == 2**65 - 16
    assert layout.locate(2**65 - 16) == ("data", last)
    with pytest.raises(Error, match="this machine has"):
        layout.offsets()


def test_packed_bits_round_up_to_words():
    layout = Layout("bin", "bfyx", (1, 33, 1, 1))
    assert (layout.size_elements, layout.size_bytes) == (33, 8)
    assert layout.locate(40) == ("lane", None)


def test_weights_take_o_and_i_and_two_axes():
    assert (
        Layout("f32", "io", {"o": 3, "i": 4})
        == Layout.parse("f32:io:3x4")
        == Layout("f32", "io", (3, 4, 1, 1))
    )
    assert Layout.parse("f32:io:3x4").offset(o=2, i=1) == 5


def test_lucky_shapes_are_not_needed():
    assert Layout.parse("f32:oiyx_o16:16x2x1x1").offset(f=1) == 16
    assert Layout.parse("f32:bfzyx_f16:2x9x1x1x2").offset(b=1) == 32
    assert Layout.parse("f32:image_2d_weights_winograd_6x3_s1_fbxyb:17x2x3x8").image == (768, 2, 1)
    assert Layout.parse("f32:winograd_2x3_s1_fused_weights:4x8x3x4").size_elements == 768


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f32:bfxy_:1x1x1x1", "nearest"),
        ("f32:b_fs_yx_fvs16:1x1x1x1", "b_fs_yx_fsv16"),
        ("f32:bfyx:1x0x1x1", "extent of f is 0; it must be 1 or more"),
        ("f32:bfyx:1x-2x1x1", "extent of f is -2"),
        ("f32:bfyx:1x2x3", "one extent for each of b, f, y, x"),
        ("f32:bfyx:1x1x1x1:x=-1", "padding of x is -1"),
        ("f32:bfyx:1x1x1x1:z=1", "no axis 'z'"),
        ("f32:bfyx:1x1x1x1:x=1,x=2", "twice"),
        ("f32:bfyx:1x1x1x1:fill=much", "not a number"),
        ("f32:bs_x_bsv16:1x2x1x1", "only for F = 1"),
        ("f32:winograd_2x3_s1_weights:1x1x3x3", "only for X = 4"),
        ("i8:image_2d_weights_c4_fyx_b:1x1x1x1", "f16 or f32"),
        ("f32:image_2d_weights_c4_fyx_b:1x1x1x1:x=1", "no padding"),
    ],
)
def test_bad_layouts_say_why(text, message):
    with pytest.raises(Error, match=message):
        Layout.parse(text)


@pytest.mark.parametrize(
    "shape", [None, 5, "2x3x4x5", (1.0, 1, 1, 1), (True, 1, 1, 1), {"o": 1, "b": 1}, {1: 2}]
)
def test_bad_shapes_are_errors_of_ours(shape):
    with pytest.raises(Error):
        Layout("f32", "bfyx", shape)


@pytest.mark.parametrize("coordinate", [{"x": -2}, {"x": 7}, {"f": 17}, {"z": 0}, {"x": 0.5}])
def test_offsets_beyond_the_padding_are_refused(coordinate):
    with pytest.raises(Error):
        EXAMPLE.offset(**coordinate)


@pytest.mark.parametrize(
    "digits", ["b f/16 y x", "b f y x f%16", "b f/8 y x f%16", "b f f", "b yx x", "b e", ""]
)
def test_digits_must_cover_each_axis_once(digits):
    with pytest.raises(Error):
        Format.from_digits("mine", digits)
