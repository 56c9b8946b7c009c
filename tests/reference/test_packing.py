import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clref import Error, Layout, pack, strategies, unpack
from clref.conformance.generation.values import ValueKind, random_values
from clref.layouts.catalog import FORMATS

PACKED = ("bin", "i4", "u4", "f32")


def by_offsets(array, layout):
    """The buffer as the layout's digit arithmetic has it, which `pack` never uses."""
    slots = np.zeros(layout.size_slots, layout.dtype.numpy)
    slots[layout.masks()["padding"]] = layout.fill
    if layout.dtype.name == "bin":
        slots[layout.offsets()] = array > 0
        return np.packbits(slots, bitorder="little")
    slots[layout.offsets()] = array
    if layout.dtype.size_bits == 4:
        nibbles = slots.astype(np.int8).view(np.uint8) & 15
        return nibbles[::2] | nibbles[1::2] << 4
    return slots.view(np.uint8)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=12)
@given(data=st.data())
def test_pack_agrees_with_the_offsets_and_unpack_undoes_it(format, data):
    layout = data.draw(
        strategies.layouts(format, data.draw(st.sampled_from(["all", PACKED])), max_elements=1000)
    )
    array = data.draw(strategies.arrays(layout))
    raw = pack(array, layout)
    assert raw.dtype == np.uint8
    assert np.array_equal(raw, by_offsets(array, layout))
    back = unpack(raw, layout)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("format", ["yxfb", "byxf", "bfyx", "b_fs_yx_fsv16", "bf8_xy16"])
def test_arrays_large_enough_to_be_copied_in_pieces(format):
    layout = Layout("i32", format, (5, 67, 41, 59), upper={"x": 1})
    array = np.arange(layout.count, dtype=np.int32).reshape(layout.shape)
    raw = pack(array, layout)
    assert np.array_equal(raw, by_offsets(array, layout))
    assert np.array_equal(unpack(raw, layout), array)


def test_pack_shares_no_extent_with_the_layout(monkeypatch):
    """With the y and x of its extents exchanged, a layout keeps its size, and misplaces its elements."""
    text, array = "f32:b_fs_yx_fsv4:1x5x2x2:y=0+1,x=0+3", np.arange(20, dtype="f4").reshape(1, 5, 2, 2)
    right, extents = pack(array, text), Layout.padded_extents.func

    def exchanged(layout):
        return extents(layout) | {"y": extents(layout)["x"], "x": extents(layout)["y"]}

    monkeypatch.setattr(Layout, "padded_extents", property(exchanged))
    faulty = Layout.parse(text).replace()
    assert np.array_equal(pack(array, faulty), right)
    assert not np.array_equal(by_offsets(array, faulty), right)


def test_pack_notices_a_layout_that_rounds_up_too_far(monkeypatch):
    extents = Layout.buffer_extents.func
    monkeypatch.setattr(Layout, "buffer_extents", property(lambda layout: extents(layout) | {"f": 32}))
    with pytest.raises(Error, match="claims 32 elements but needs 16"):
        pack(np.ones((1, 16, 1, 1), "f4"), Layout("f32", "b_fs_yx_fsv16", (1, 16, 1, 1)))


def test_many_rows_that_are_a_large_power_of_two_apart():
    array = np.arange(40 * 2**14, dtype=np.int32).reshape(40, 16, 32, 32)
    assert np.array_equal(pack(array, "i32:fyxb:40x16x32x32").view("i4"), array.transpose(1, 2, 3, 0).ravel())


def test_any_strides_and_byte_order():
    layout = Layout.parse("f32:bf8_xy16:2x9x3x5")
    array = np.arange(270, dtype=np.float32).reshape(layout.shape)
    raw = pack(array, layout)
    for same in (
        array.astype(">f4"),
        np.asfortranarray(array),
        array[::-1].copy()[::-1],
        array.repeat(2, 3)[..., ::2],
    ):
        assert np.array_equal(pack(same, layout), raw)
    for same in (raw.tobytes(), memoryview(raw), raw.view("<f4").astype(">f4"), raw.repeat(2)[::2]):
        assert np.array_equal(unpack(same, layout), array)


def test_bits_are_set_above_zero_and_least_significant_first():
    values = np.array([1e-300, 0.0, -0.0, -1, np.nan, 7]).reshape(1, 6, 1, 1)
    raw = pack(values, "bin:b_fs_yx_32fp:1x6x1x1")
    assert raw.tolist() == [0b100001, 0, 0, 0]
    assert unpack(raw, "bin:b_fs_yx_32fp:1x6x1x1").ravel().tolist() == [1, -1, -1, -1, -1, 1]


@pytest.mark.parametrize("dtype", ["bin", "i4"])
@pytest.mark.parametrize(
    "rest",
    [
        "bfyx:1x1x1x2000001",
        "yxfb:7x33x51x53:f=1+2,x=1,fill=1",
        "b_fs_yx_32fp:1x1x701x701",
        "bf8_xy16:1x9x451x453:y=1,x=0+1,fill=1",
        "os_is_yx_isa8_osv8_isv4_swizzled_by_4:70x129x17x9:b=3+0",
    ],
)
def test_packed_types_take_little_more_memory_than_the_larger_of_array_and_buffer(dtype, rest):
    """The tensors are large, since Python's own small objects add up to 100 kB on some runs."""
    layout = Layout.parse(f"{dtype}:{rest}")
    array = random_values(np.random.default_rng(0), layout.dtype, layout.shape, ValueKind.ANY_BITS)
    raw, pack_peak = with_peak(lambda: pack(array, layout))
    back, unpack_peak = with_peak(lambda: unpack(raw, layout))
    assert max(pack_peak, unpack_peak) <= 1.5 * max(array.nbytes, raw.nbytes)
    assert np.array_equal(raw, by_offsets(array, layout))
    assert np.array_equal(back, array)


def with_peak(call):
    tracemalloc.start()
    result, peak = call(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


def test_the_upper_bits_of_a_4_bit_array_stay_out_of_the_buffer():
    array = np.uint8([0xFF, 0x00, 0xF8]).view(ml_dtypes.int4).reshape(1, 3, 1, 1)
    assert pack(array, "i4:bfyx:1x3x1x1").tolist() == [0x0F, 0x08]


def test_no_second_copy_is_made():
    layout = Layout.parse("f32:b_fs_yx_fsv16:4x65x60x60:f=3+1,y=1,x=1,fill=2")
    array = np.ones(layout.shape, np.float32)
    assert with_peak(lambda: pack(array, layout))[1] < 1.2 * layout.size_bytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pack(np.zeros((1, 2, 3, 4)), "f32:bfyx:1x2x3x4"), "float64, but .* needs float32"),
        (lambda: pack(np.zeros((1, 2, 4, 3), "f4"), "f32:bfyx:1x2x3x4"), "shape 1x2x4x3"),
        (lambda: pack([[1], [1, 2]], "f32:bfyx:1x2x3x4"), "ragged"),
        (lambda: pack(np.array(["a"]).reshape(1, 1, 1, 1), "bin:bfyx:1x1x1x1"), "real numbers"),
        (
            lambda: pack(np.zeros((1, 1, 1, 1), "f4"), "f32:bfyx:1x1x1x1:y=9999999,x=9999999"),
            "this machine has",
        ),
        (lambda: unpack(bytes(95), "f32:bfyx:1x2x3x4"), "95 bytes, but .* has 96"),
        (lambda: unpack(np.zeros(1, ml_dtypes.uint4), "u4:bfyx:1x2x1x1"), "a byte for each element"),
        (lambda: unpack("text", "f32:bfyx:1x1x1x1"), "not str"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(Error, match=message):
        call()
