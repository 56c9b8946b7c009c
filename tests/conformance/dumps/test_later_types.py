"""convert, diff and identify on the types that clDNN lacks."""

import json
from pathlib import Path

import numpy as np
import pytest

from clref import Layout, identify, pack
from clref.conformance.dumps.reading import read_dump
from clref.layouts.dtypes import BF16, LATER_TYPES, to_native

SAMPLES = Path(__file__).parent / "samples"
SHAPE = (2, 17, 3, 5)


def values_of(dtype):
    random = np.random.default_rng(0)
    if dtype.is_float:
        return random.normal(size=SHAPE).astype(dtype.numpy)
    return random.integers(dtype.min, dtype.max, SHAPE, np.int64 if dtype.min else np.uint64).astype(
        dtype.numpy
    )


@pytest.mark.parametrize("dtype", LATER_TYPES, ids=str)
def test_a_dump_goes_to_npy_and_back_and_a_changed_step_is_found(cli, dtype):
    layout, values = Layout(dtype, "b_fs_yx_fsv16", SHAPE), values_of(dtype)
    name, raw = f"a__{dtype}__2_17_3_5__b_fs_yx_fsv16.bin", pack(values, layout)
    raw.tofile(name)
    report = json.loads(cli("convert", name, "-o", "a.npy", "--json"))
    assert (report["census"]["lane"]["slots"], report["census"]["lane"]["nonzero"]) == (450, 0)
    np.testing.assert_array_equal(np.load("a.npy"), to_native(values), strict=True)
    cli("convert", "a.npy", "-o", "b.bin", "--layout", layout)
    assert Path("b.bin").read_bytes() == raw.tobytes()
    raw[0] ^= 1
    raw.tofile(name)
    report = json.loads(cli("diff", name, "a.npy", "--json", status=1))
    assert (report["differing"], report["max_ulp"]) == ({"data": 1}, 1)


@pytest.mark.parametrize("dtype", LATER_TYPES, ids=str)
def test_identify_finds_the_type_and_the_padding(dtype):
    layout, values = Layout(dtype, "b_fs_yx_fsv4", SHAPE, {"x": 1}), values_of(dtype)
    for truth in (values, to_native(values)):
        assert identify(pack(values, layout), truth).matches == [layout]


def test_identify_rounds_the_truth_and_prefers_the_types_of_cldnn():
    truth = np.random.default_rng(0).normal(size=SHAPE).astype(np.float32)
    layout = Layout(BF16, "byxf", SHAPE)
    assert identify(pack(truth.astype(BF16.numpy), layout), truth).matches == [layout]
    counts = np.arange(truth.size, dtype=np.int32).reshape(SHAPE)
    assert [each.dtype.name for each in identify(counts, counts).matches] == ["i32"]


def test_a_raw_text_dump_takes_a_4_bit_layout(cli):
    dump = read_dump(SAMPLES / "raw_i4.txt", "i4:bfyx:1x3x1x1")
    assert (dump.array.ravel().tolist(), dump.buffer.content.tolist()) == ([-8, 7, -1], [0x78, 0x0F])
    message = cli("convert", SAMPLES / "raw_i4.txt", "-o", "a.npy", "--layout", "u4:bfyx:1x3x1x1", status=2)
    assert "-8.0, which is no uint4" in message


def test_a_value_beyond_f8e4m3_differs_from_every_value_of_it(cli):
    Path("a__f8e4m3__1_1_1_1__bfyx.bin").write_bytes(b"\x7e")
    np.save("b.npy", np.full((1, 1, 1, 1), 1000, np.float32))
    cli("diff", "a__f8e4m3__1_1_1_1__bfyx.bin", "b.npy", "--ulp", 100, status=1)


def test_a_npy_file_without_a_type_says_how_to_save_it(cli):
    np.save("a.npy", np.ones(3, BF16.numpy))
    assert "save them as float32" in cli("diff", "a.npy", "a.npy", status=2)
