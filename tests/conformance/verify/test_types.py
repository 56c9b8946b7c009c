"""The types beyond clDNN's, as inputs and outputs of a user's kernel."""

from pathlib import Path

import numpy as np
import pytest

import clref
from clref.layouts.dtypes import LATER_TYPES

SOURCE = Path(__file__).parent / "types" / "kernels.cl"
ROWS = {"global_size": "Y", "scalars": ["int: X"], "sizes": {"Y": 3, "X": 37}}


def rms_norm(x, gain):
    x = x.astype(np.float64)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain.astype(np.float64)


def wide_sum(x):
    return x.astype(np.float64).sum(-1)


# By kernel: its tensors, each as TYPE or TYPE:SHAPE and the output last; its truth; and further keys.
KERNELS = {
    "bf16_cut_off": ("f32 bf16", lambda x: x),
    "bf16_ties": ("bf16 bf16 bf16", lambda a, b: a + b),
    "bf16_silu": ("bf16 bf16", lambda x: x / (1 + np.exp(-x))),
    "bf16_rms_norm": ("bf16:Y,X bf16:X bf16:Y,X", rms_norm, ROWS | {"sizes": {"Y": 9, "X": 5}}),
    "bf16_accumulator": ("bf16:Y,X bf16:Y", wide_sum, ROWS | {"sizes": {"Y": 1, "X": 270}}),
    "e4m3_subnormals": ("f8e4m3 f32", lambda x: x),
    "e4m3_largest": ("f8e4m3 f32", lambda x: x),
    "e4m3_saturation": ("f32 f8e4m3", lambda x: x.clip(-448, 448)),
    "e4m3_product": ("f8e4m3 f8e4m3 f8e4m3", lambda a, b: a * b),
    "e5m2_cut_off": ("f32 f8e5m2", lambda x: x),
    "e5m2_dot": ("f8e5m2:Y,X f8e5m2:X f32:Y", lambda a, b: np.einsum("yx,x->y", a, b), ROWS),
    "i4_sign": ("i4 f32 f32", lambda codes, scale: codes * scale),
    "u4_order": ("u4 f32 f32", lambda codes, scale: (codes - 8) * scale),
    "u4_saturation": (
        "f32 u4",
        lambda x: np.rint(x).clip(0, 15),
        {"global_size": "(X + 1) / 2", "scalars": ["int: X"]},
    ),
    "i4_negate": ("i4 i4", lambda x: -x, {"global_size": "(X + 1) / 2"}),
    "i16_saturation": ("i16 i16 i16", lambda a, b: (a.astype(int) + b).clip(-(2**15), 2**15 - 1)),
    "u16_sign": ("u16 f32", lambda x: x),
    "u32_top_code": ("u32 f32 f32", lambda words, scale: (words >> 28) * scale),
    "u64_sign": ("u64 u64 u64", np.maximum),
    "f64_constant": ("f64 f64", lambda x: np.exp(-0.1 * x**2)),
    "f64_accumulator": ("f64:Y,X f64:Y", lambda x: x.sum(-1), ROWS),
}
DEVICES = [
    "emulator",
    pytest.param("pocl", marks=pytest.mark.slow),
    pytest.param("intel", marks=pytest.mark.intel),
]


def verified(name, is_faulty, **more):
    tensors, truth, *keys = KERNELS[name]
    keys, types = dict(*keys), [(*each.split(":"), "X") for each in tensors.split()]
    roles = [*(f"input{place}" for place in range(len(types) - 1)), "output"]
    usual = {"args": [*roles, *keys.pop("scalars", [])], "global_size": "X", "sizes": {"X": 301}}
    usual |= {role: {"dtype": each[0], "shape": each[1]} for role, each in zip(roles, types, strict=True)}
    usual |= {"examples": 1, "shrink": 0, "jobs": 1, "save_to": None, "device": "emulator"}
    kernel = {"source": SOURCE, "entry": name, "defines": {"FAULTY": int(is_faulty)}, "expect": truth}
    return clref.verify(**usual | kernel | keys | more)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", KERNELS)
def test_a_sound_kernel_passes(name, device):
    verified(name, False, device=device).assert_passed()


@pytest.mark.parametrize("name", KERNELS)
def test_its_faulty_twin_fails_and_is_saved(name, tmp_path):
    (failure,) = verified(name, True, save_to=tmp_path).total.failures
    assert failure.details["largest_error"] and not failure.details["sanitizer"], failure.text
    assert clref.replay(failure.saved, device="emulator").verdict == "fail"


@pytest.mark.parametrize("name", ["bf16_cut_off", "bf16_silu", "e5m2_cut_off"])
def test_bits_that_are_cut_off_are_named(name):
    (failure,) = verified(name, True).total.failures
    assert "rounded toward zero" in failure.details["explanation"], failure.text


@pytest.mark.parametrize("values", ["auto", "exact", "any"])
@pytest.mark.parametrize("dtype", LATER_TYPES, ids=str)
def test_a_copy_gets_its_type_in_numpy_and_in_the_macros(dtype, values, flat):
    seen = set()
    keys = flat(
        parameters="global const INPUT0_TYPE *in, global OUTPUT_TYPE *out",
        global_size=f"(X * {dtype.size_bits} + 7) / {8 * dtype.size_bytes}",
        input0={"dtype": dtype.name, "shape": "X"},
        output={"shape": "X"},
        expect=lambda x: seen.add(x.dtype) or x,
    )
    clref.verify(**keys, values=values, sizes={"X": 33}, device="emulator").assert_passed()
    assert dtype.numpy in seen


@pytest.mark.parametrize("dtype", ["f32", "bf16", "u64"])
def test_a_copy_in_place_of_something_else_is_not_blamed_on_rounding(dtype, flat):
    keys = flat(
        parameters="global const INPUT0_TYPE *in, global OUTPUT_TYPE *out",
        input0={"dtype": dtype, "shape": "X"},
        output={"shape": "X"},
        expect=np.sort,
        global_size="X",
    )
    (failure,) = clref.verify(**keys, sizes={"X": 34}, device="emulator").total.failures
    assert failure.details["cause"] != "rounding or special values", failure.text


def test_a_stated_tolerance_does_not_leave_the_truth_to_wrap_in_4_bits():
    verified("u4_order", False, rtol=1e-6).assert_passed()


def test_bf16_that_is_read_as_half_is_named(flat):
    keys = flat(
        "out[i] = vload_half(i, in);",
        parameters="global const half *in, global float *out",
        input0={"dtype": "bf16"},
        output={"dtype": "f32"},
    )
    (failure,) = clref.verify(**keys, device="emulator").total.failures
    assert "points to half, but input0 holds bf16" in failure.text


def test_half_that_is_read_as_bf16_is_named(flat):
    keys = flat(
        "out[i] = as_float((uint)in[i] << 16);",
        parameters="global const ushort *in, global float *out",
        input0={"dtype": "f16"},
        output={"dtype": "f32"},
    )
    (failure,) = clref.verify(**keys, device="emulator").total.failures
    assert failure.details["explanation"].endswith("as bf16")


def test_u16_may_be_looked_at_as_bits(flat):
    keys = flat(
        "out[i] = as_float((uint)in[i] << 16);",
        parameters="global const ushort *in, global float *out",
        input0={"dtype": "u16"},
        output={"dtype": "f32"},
        expect=lambda x: (x.astype(np.uint32) << 16).view(np.float32),
        examples=4,
    )
    clref.verify(**keys, device="emulator").assert_passed()
