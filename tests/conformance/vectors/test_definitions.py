"""The answers in definitions.json that are marked "computed" follow from the manual's definitions.

This file imports nothing of clref, so that no descriptor and no engine has a part in those answers.
"""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest

VECTORS = json.loads((Path(__file__).parents[3] / "conformance" / "vectors" / "definitions.json").read_text())
AXES = {4: "bfyx", 5: "bfzyx"}
NUMPY_TYPES = {"f32": "f4", "f16": "f2", "i8": "i1", "u8": "u1", "i32": "i4", "i64": "i8", "bin": "i1"}


def build(shape, element):
    return np.array([element(*at) for at in np.ndindex(*shape)], float).reshape(shape)


def repeated(array, *at):
    """An element of an array that repeats by modulo."""
    return array[tuple(place % extent for place, extent in zip(at, array.shape, strict=True))]


def by_axis(x, amounts, default=0):
    if isinstance(amounts, list):
        return amounts
    return [(amounts or {}).get(axis, default) for axis in AXES[x.ndim]]


def places(x, axes):
    return tuple(range(x.ndim)) if axes == "all" else tuple(AXES[x.ndim].index(axis) for axis in axes)


def half_away(value):
    return np.sign(value) * np.floor(np.abs(value) + 0.5)


def fused(values, activation):
    match activation:
        case "relu":
            return np.where(values < 0, 0, values)
        case {"function": "relu_negative_slope", "a": a}:
            return np.where(values < 0, a * values, values)
        case {"function": "clamp", "a": a, "b": b}:
            return np.clip(values, a, b)
    return values


def fully_connected(input, weights, bias=0, activation=None, weights_qf=None, input_qf=1, output_qf=1):
    rows, columns = input.reshape(len(input), -1), weights.reshape(len(weights), -1)
    sums = build((len(rows), len(columns), 1, 1), lambda b, o, y, x: sum(rows[b] * columns[o]))
    if weights_qf is None:
        return fused(sums + bias, activation)
    return half_away(fused(half_away((sums * weights_qf * input_qf + bias) * output_qf), activation))


def window_sums(
    input, weights, off=0, groups=1, stride=(1, 1), dilation=(1, 1), input_offset=(0, 0), output_size=None
):
    def element(b, o, *at):
        total, first = 0, o // (len(weights) // groups) * weights.shape[1]
        for c, *tap in np.ndindex(weights.shape[1:]):
            y, x = (input_offset[a] + at[a] * stride[a] + tap[a] * dilation[a] for a in (0, 1))
            is_inside = 0 <= y < input.shape[2] and 0 <= x < input.shape[3]
            total += (input[b, first + c, y, x] if is_inside else off) * weights[o, c, *tap]
        return total

    spans = [(weights.shape[2 + a] - 1) * dilation[a] + 1 for a in (0, 1)]
    usual = [max(1, (input.shape[2 + a] - 2 * input_offset[a] - spans[a]) // stride[a] + 1) for a in (0, 1)]
    return build((len(input), len(weights), *(output_size or usual)), element)


def convolution(input, weights, bias=0, activation=None, weights_qf=None, input_qf=1, output_qf=1, **window):
    sums = window_sums(input, weights, **window)
    if weights_qf is None:
        return fused(sums + bias, activation)
    return half_away(fused(sums * weights_qf * input_qf + bias, activation) * output_qf)


def binary_convolution(input, weights, pad_value=0, **window):
    return window_sums(input, weights, {0: 0, -1: -1}.get(pad_value, 1), **window)


def deconvolution(
    input, weights, stride, input_offset, dilation=(1, 1), groups=1, output_size=None, bias=0, activation=None
):
    spans = [stride[a] * (input.shape[2 + a] - 1) + dilation[a] * (weights.shape[2 + a] - 1) for a in (0, 1)]
    size = output_size or [spans[a] + 1 + 2 * input_offset[a] for a in (0, 1)]
    result = np.zeros((len(input), len(weights), *size))
    for (o, c, *tap), at in itertools.product(np.ndindex(weights.shape), np.ndindex(input.shape[2:])):
        y, x = (at[a] * stride[a] + tap[a] * dilation[a] + input_offset[a] for a in (0, 1))
        if 0 <= y < size[0] and 0 <= x < size[1]:
            feature = o // (len(weights) // groups) * weights.shape[1] + c
            result[:, o, y, x] += input[:, feature, *at] * weights[o, c, *tap]
    return fused(result + bias, activation)


def pooling(input, mode, size, stride, input_offset, dilation=(1, 1, 1), output_size=None):
    axes, extents = range(len(size)), input.shape[2:]

    def outputs(a):
        room = extents[a] - 2 * input_offset[a] - (size[a] - 1) * dilation[a] - 1
        starts = [input_offset[a] + n * stride[a] for n in range(math.ceil(room / stride[a]) + 1)]
        return max(1, sum(start < extents[a] for start in starts))

    def is_within(tap, margins):
        return all(-margins[a] <= tap[a] < extents[a] + margins[a] for a in axes)

    def element(b, f, *at):
        starts = [input_offset[a] + at[a] * stride[a] for a in axes]
        taps = [[starts[a] + tap[a] * dilation[a] for a in axes] for tap in np.ndindex(*size)]
        values = [input[b, f, *tap] for tap in taps if is_within(tap, [0] * len(size))]
        counted = [tap for tap in taps if is_within(tap, [max(0, -offset) for offset in input_offset])]
        if mode == "max":
            return max(values)
        return sum(values) / len(counted if mode == "average" else values)

    return build((*input.shape[:2], *(output_size or map(outputs, axes))), element)


def lrn(input, size, alpha=1e-4, beta=0.75, k=1, norm_region="across_channel", even_divider="size"):
    def element(*at):
        window, divider = list(at), 1
        for axis in (1,) if norm_region == "across_channel" else (2, 3):
            window[axis] = slice(max(0, at[axis] + size // 2 + 1 - size), at[axis] + size // 2 + 1)
            is_clipped = axis > 1 and at[axis] == input.shape[axis] - 1
            factors = {"size": size, "next_odd": size + 1, "clipped": size - 1 if is_clipped else size}
            divider *= size if size % 2 else factors[even_divider]
        return input[at] * (k + alpha / divider * np.sum(input[*window] ** 2)) ** -beta

    return build(input.shape, element)


def gemm(input0, input1, input2=None, alpha=1, beta=0, transpose_input0=False, transpose_input1=False):
    left = input0.mT if transpose_input0 else input0
    right = input1.mT if transpose_input1 else input1

    def element(b, f, y, x):
        terms = [repeated(left, b, f, y, k) * repeated(right, b, f, k, x) for k in range(left.shape[3])]
        return alpha * sum(terms) + (beta * repeated(input2, b, f, y, x) if beta else 0)

    return build((*map(max, left.shape[:2], right.shape[:2]), left.shape[2], right.shape[3]), element)


def reduce(input, mode, axes="all", keep_dims=True):
    over = {"axis": places(input, axes), "keepdims": keep_dims}
    result = {
        "sum": lambda: input.sum(**over),
        "max": lambda: input.max(**over),
        "mean": lambda: input.mean(**over),
        "and": lambda: input.all(**over),
        "or": lambda: input.any(**over),
        "log_sum": lambda: np.log(input.sum(**over)),
        "log_sum_exp": lambda: np.log(np.exp(input).sum(**over)),
    }[mode]()
    return result.reshape(result.shape + (1,) * (input.ndim - result.ndim))


def softmax(input, axes=None):
    over = places(input, axes or AXES[input.ndim][1:])
    return np.exp(input) / np.exp(input).sum(over, keepdims=True)


def mvn(input, axes=None, across_channels=False, normalize_variance=True, epsilon=1e-10):
    over = places(input, axes or AXES[input.ndim][1 if across_channels else 2 :])
    centred = input - input.mean(over, keepdims=True)
    return centred / np.sqrt(input.var(over, keepdims=True) + epsilon) if normalize_variance else centred


def activation(input, function, a=0, b=1):
    return {
        "exp": lambda: np.exp(input),
        "log": lambda: np.log(input),
        "pow": lambda: input**a,
        "sigmoid": lambda: 1 / (1 + np.exp(-input)),
        "hyperbolic_tan": lambda: np.tanh(input),
        "softplus": lambda: np.log1p(np.exp(input)),
        "elu": lambda: np.where(input < 0, a * np.expm1(input), input),
        "selu": lambda: b * np.where(input < 0, a * np.expm1(input), input),
    }[function]()


def eltwise(mode, coefficients, **inputs):
    assert mode == "sum"
    return sum(factor * array for factor, array in zip(coefficients, inputs.values(), strict=True))


def quantize(input, input_low, input_high, output_low, output_high, levels):
    step = half_away(np.clip((input - input_low) / (input_high - input_low), 0, 1) * (levels - 1))
    return output_low + step / (levels - 1) * (output_high - output_low)


def reorder(input, mean, mean_mode="subtract"):
    means = build(input.shape, lambda *at: repeated(mean, *at))
    return {"subtract": input - means, "mul": input * means, "div": input / means, "none": input}[mean_mode]


def broadcast(input, broadcast_sizes, broadcast_axes=""):
    kept = [place for place, axis in enumerate("bfyx") if axis not in broadcast_axes]
    leading = [0] * len(broadcast_axes)
    return build(broadcast_sizes, lambda *at: repeated(input, *leading, *(at[place] for place in kept)))


def crop(input, offsets=None, sizes=None, upper=None):
    for axis, amounts in enumerate(
        zip(*(by_axis(input, each) for each in (offsets, sizes, upper)), strict=True)
    ):
        start, size, cut = amounts
        input = input.take(range(start, start + size if size else input.shape[axis] - cut), axis)
    return input


def border(input, lower, upper, mode, value=0):
    widths = list(zip(by_axis(input, lower), by_axis(input, upper), strict=True))
    if mode == "constant":
        return np.pad(input, widths, constant_values=value)
    return np.pad(
        input, widths, {"zero": "constant", "mirror": "symmetric", "mirror_101": "reflect"}.get(mode, mode)
    )


def gather(input, indices, axis, shape=None):
    taken = input.take(indices.astype(int).ravel(), *places(input, axis))
    return taken.reshape(shape or taken.shape)


def reshape(input, shape):
    extents = [extent or input.shape[place] for place, extent in enumerate(shape)]
    return input.reshape(extents + [1] * (4 - len(extents)))


def scale(input, scale, bias=0):
    return input * scale + bias


def concatenation(axis="f", **inputs):
    return np.concatenate(list(inputs.values()), *places(inputs["input0"], axis))


def permute(input, order):
    return np.einsum(f"{AXES[input.ndim]}->{order}", input)


def tile(input, repeats):
    return np.tile(input, by_axis(input, repeats, 1))


def compute(vector):
    """In float64. The function with the op's name takes the inputs by role, and the parameters."""
    arrays = {role: array_of(*tensor).astype(float) for role, tensor in vector["given"].items()}
    return globals()[vector["op"]](**arrays, **vector["params"])


def array_of(layout, values):
    dtype, _, shape, *_ = layout.split(":")
    return np.array(values, NUMPY_TYPES[dtype]).reshape([int(extent) for extent in shape.split("x")])


@pytest.mark.parametrize(
    "vector", [each for each in VECTORS if each["origin"] == "computed"], ids=lambda v: v["op"]
)
def test_a_computed_answer_follows_from_the_definition(vector):
    known = array_of(*vector["known"])
    # NumPy's own exp and log may differ in the last place between processors.
    tolerance = 2**-23 if "rtol" in vector else 0
    np.testing.assert_allclose(compute(vector).astype(known.dtype), known, tolerance, strict=True)
