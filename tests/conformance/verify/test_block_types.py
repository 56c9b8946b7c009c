"""Inputs in ggml's block types."""

import importlib.util
import tomllib
from pathlib import Path

import gguf
import numpy as np
import pytest

import clref
from clref.conformance.generation.blocks import block_types, decode, random_blocks

EXAMPLE = Path(__file__).parents[3] / "examples" / "types"
QUICK = {"examples": 3, "jobs": 1, "device": "emulator", "save_to": None}
RECORDS = """
kernel void rows(global const uchar *w, global const float *x, global float *out, int blocks) {
    float total = 0;
    for (int b = 0; b < blocks; b++) {
        global const uchar *at = w + get_global_id(0) * INPUT0_BATCH_PITCH + INPUT0_OFFSET + b * 34;
        float part = 0;
        for (int i = 0; i < 32; i++) part += (CODE)at[2 + i] * x[b * 32 + i];
        total += part * vload_half(0, (global const half *)at);
    }
    out[get_global_id(0)] = total;
}
"""


def q4_0(**more):
    keys = tomllib.loads((EXAMPLE / "q4_0.toml").read_text())
    return keys | {"source": EXAMPLE / "q4_0.cl", "expect": np.matmul} | QUICK | more


@pytest.fixture
def q8_0(tmp_path):
    (tmp_path / "k.cl").write_text(RECORDS)
    usual = {"source": tmp_path / "k.cl", "input0": {"dtype": "q8_0", "shape": "M, K"}}
    return lambda code, **more: q4_0(**usual | {"defines": {"CODE": code}} | more)


@pytest.mark.parametrize("block", block_types().values(), ids=str)
def test_blocks_are_moderate_and_use_every_code_bit(block):
    raw = random_blocks(np.random.default_rng(0), block, (256, block.size_bytes), are_round=False)
    values = gguf.dequantize(raw, gguf.GGMLQuantizationType[block.name.upper()])
    sizes = np.abs(values).max(axis=1)
    assert sizes.min() >= 1 / 16 and sizes.max() <= 4
    bits = np.unpackbits(raw, axis=1)
    # Only the upper bits of the exponents of one or two scales may be fixed.
    assert np.count_nonzero(bits.min(axis=0) == bits.max(axis=0)) <= 6


@pytest.mark.parametrize("name", ["q4_0", "q5_1", "q4_k", "q6_k", "iq2_xs", "mxfp4", "nvfp4"])
def test_sums_of_round_blocks_are_exact_in_f32(name):
    block, random = block_types()[name], np.random.default_rng(0)
    values = decode(block, random_blocks(random, block, (16, 4 * block.size_bytes), are_round=True))
    terms = values * random.integers(-9, 10, values.shape[1]).astype(np.float32)
    assert np.array_equal(terms.cumsum(axis=1), terms.astype(np.float64).cumsum(axis=1))


@pytest.mark.parametrize("values", ["auto", "exact", "any"])
def test_a_sound_kernel_passes(values):
    given = []
    keys = q4_0(values=values, expect=lambda w, x: given.append(w) or w @ x)
    clref.verify(**keys).assert_passed()
    assert given[0].dtype == np.float32 and given[0].ndim == 2
    assert all(each.shape[1] % 32 == 0 for each in given)


def test_ignored_high_nibbles_are_named_by_block_and_byte_and_saved(tmp_path):
    (failure,) = clref.verify(**q4_0(defines={"HIGH_MASK": 0}, save_to=tmp_path)).total.failures
    assert failure.details["sizes"] == {"M": 1, "K": 32}
    assert "bits 4..7 of input0 at b=0 byte 17 of block 0" in failure.details["explanation"]
    assert "b=0 bytes 2..17 of block 0" in failure.text
    again = clref.replay(failure.saved, device="emulator")
    assert again.verdict == "fail"
    assert "b=0 bytes 2..17 of block 0" in again.total.failures[0].text
    assert clref.replay(failure.saved, spec=EXAMPLE / "q4_0.toml", device="emulator").verdict == "pass"


def test_signed_codes_that_are_read_as_unsigned_fail(q8_0):
    clref.verify(**q8_0("char")).assert_passed()
    assert clref.verify(**q8_0("uchar", shrink=0)).verdict == "fail"


def test_the_same_records_as_plain_bytes(q8_0):
    def truth(w, x):
        records = w.reshape(len(w), -1, 34)
        scales = records[..., :2].copy().view(np.float16).astype(np.float64)
        return (records[..., 2:].view(np.int8) * scales).reshape(len(w), -1) @ x.astype(np.float64)

    keys = {"input0": {"dtype": "u8", "shape": "M, 34 * R"}, "input1": {"dtype": "f32", "shape": "32 * R"}}
    keys |= {"output": {"dtype": "f32", "shape": "M"}, "args": ["input0", "input1", "output", "int: R"]}
    keys |= {"expect": truth, "shrink": 0, "sizes": {"M": [1, 8], "R": [1, 6]}}
    clref.verify(**q8_0("char", **keys)).assert_passed()
    assert clref.verify(**q8_0("uchar", **keys)).verdict == "fail"


def test_padding_along_a_row_counts_blocks(q8_0):
    padded = {"dtype": "q8_0", "shape": "M, K", "pad": "bf"}
    clref.verify(**q8_0("char", input0=padded, examples=6)).assert_passed()
    assert clref.verify(**q4_0(input0=padded | {"dtype": "q4_0"}, examples=6, shrink=0)).verdict == "fail"


def test_an_op_can_be_the_truth():
    tensors = {"weights": {"dtype": "q4_0", "shape": "M, K"}, "input0": {"shape": "1, K"}, "output": {}}
    keys = q4_0(**tensors, op="fully_connected", args=["weights", "input0", "output", "int: K / 32"])
    del keys["expect"], keys["input1"]
    clref.verify(**keys).assert_passed()
    assert clref.verify(**keys | {"defines": {"HIGH_MASK": 7}, "examples": 1, "shrink": 0}).verdict == "fail"


def test_another_kernel_can_be_the_truth():
    keys = q4_0(against=EXAMPLE / "q4_0.toml", shrink=0)
    del keys["expect"]
    clref.verify(**keys).assert_passed()
    assert clref.verify(**keys | {"defines": {"HIGH_MASK": 7}, "examples": 1, "shrink": 0}).verdict == "fail"


@pytest.mark.parametrize(
    ("role", "keys", "message"),
    [
        ("input0", {"dtype": "q4_9"}, "q4_0"),
        ("input0", {"dtype": "q8_K"}, "that gguf can decode"),
        ("input0", {"dtype": ["q4_0", "q8_0"]}, "on its own"),
        ("input0", {"format": "yxfb"}, "one after another"),
        ("input0", {"pad": "x"}, "one after another"),
        ("input0", {"range": [0, 1]}, "range has no meaning"),
        ("input0", {"shape": "M, 48"}, "multiple of 32"),
        ("output", {"dtype": "q4_0"}, "only an input"),
        ("output", {"dtype": "input0"}, "only an input"),
    ],
)
def test_what_cannot_hold_blocks_is_refused(role, keys, message):
    with pytest.raises(clref.Error, match=message):
        clref.verify(**q4_0(**{role: q4_0()[role] | keys}, sizes={"M": 1, "K": 32}))


def test_without_gguf_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(clref.Error, match=r"clref\[ggml\]"):
        clref.verify(**q4_0())
