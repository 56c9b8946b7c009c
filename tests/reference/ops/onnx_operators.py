"""ONNX operators as calls of an engine. The adapters move and drop axes of extent 1, and turn attributes
into parameters; the engine computes every element of a result.

An adapter takes the engine, the node's inputs and its attributes. It raises `DoesNotApply` only for what it
sees in those, never for what the engine did.
"""

import functools
import math

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from clref.layouts.dtypes import data_type
from clref.layouts.format_lookup import planar_format
from clref.layouts.ops.fully_connected import CODES

OPERATORS = {}


class DoesNotApply(Exception):
    pass


def operator(*names):
    def register(adapter):
        OPERATORS.update(dict.fromkeys(names, adapter))
        return adapter

    return register


def require(condition, reason):
    if not condition:
        raise DoesNotApply(reason)


def front(x, rank=4):
    """ONNX's axes become our first ones."""
    return x.reshape(x.shape + (1,) * (rank - x.ndim))


def back(*arrays):
    """ONNX's axes become our last ones, which is how they broadcast."""
    rank = max(4, *(x.ndim for x in arrays))
    return [x.reshape((1,) * (rank - x.ndim) + x.shape) for x in arrays]


def letters(x, numbers):
    """The letters of some axes of `front(x)`."""
    return "".join(planar_format(max(4, x.ndim)).axes[number % x.ndim] for number in numbers)


def by_axis(x, values, numbers=None):
    return dict(zip(letters(x, range(x.ndim) if numbers is None else numbers), map(int, values), strict=True))


# ONNX's name: our function, and ONNX's names and defaults for a and b.
ACTIVATIONS = {
    **{
        name: (name.lower(), {})
        for name in ["Abs", "Ceil", "Exp", "Floor", "Log", "Reciprocal", "Relu", "Sigmoid"]
    },
    **{name: (name.lower(), {}) for name in ["Sign", "Softplus", "Softsign", "Sqrt", "Tanh"]},
    "Neg": ("negative", {}),
    "Not": ("negation", {}),
    "Elu": ("elu", {"alpha": 1.0}),
    "LeakyRelu": ("relu_negative_slope", {"alpha": 0.01}),
    "HardSigmoid": ("hard_sigmoid", {"alpha": 0.2, "beta": 0.5}),
    "Selu": ("selu", {"alpha": 1.6732632, "gamma": 1.050701}),
}
ELTWISE = {
    **{"Add": "sum", "Sum": "sum", "Sub": "sub", "Mul": "prod", "Div": "div", "Max": "max", "Min": "min"},
    **{"Equal": "eq", "Less": "lt", "LessOrEqual": "le", "Greater": "gt", "GreaterOrEqual": "ge"},
    **{"And": "logic_and", "Or": "logic_or", "Xor": "logic_xor"},
}
REDUCTIONS = {
    **{name: name.lower() for name in ("Max", "Min", "Mean", "Prod", "Sum", "L1", "L2")},
    **{"SumSquare": "sum_square", "LogSum": "log_sum", "LogSumExp": "log_sum_exp"},
}


def activation(function, defaults, engine, x, **given):
    parameters = dict(zip("ab", (defaults | given).values(), strict=False))
    return engine.activation(front(x), function=function, **parameters)


def eltwise(mode, engine, *inputs, **params):
    require(len(inputs) > 1, "eltwise needs two inputs")
    return engine.eltwise(*back(*inputs), mode=mode, **params)


def reduce(mode, engine, x, axes=(), keepdims=1, noop_with_empty_axes=0):
    if noop_with_empty_axes and not len(axes):
        return engine.reduce(front(x[..., None]), mode=mode, axes=letters(x[..., None], [-1]))
    return engine.reduce(front(x), mode=mode, axes=letters(x, axes) or "all", keep_dims=bool(keepdims))


OPERATORS |= {name: functools.partial(activation, *entry) for name, entry in ACTIVATIONS.items()}
OPERATORS |= {name: functools.partial(eltwise, mode) for name, mode in ELTWISE.items()}
OPERATORS |= {f"Reduce{name}": functools.partial(reduce, mode) for name, mode in REDUCTIONS.items()}
OPERATORS |= {
    "Pow": lambda engine, x, y: eltwise("pow", engine, x, y, dtype=x.dtype),
    "Mod": lambda engine, x, y, fmod=0: eltwise("mod" if fmod else "floor_mod", engine, x, y),
    "Mean": lambda engine, *xs: eltwise("sum", engine, *xs, coefficients=[1 / len(xs)] * len(xs)),
    "PRelu": lambda engine, x, slope: engine.activation(*back(x, slope), function="relu_negative_slope"),
    "Softmax": lambda engine, x, axis=-1: engine.softmax(front(x), axes=letters(x, [axis])),
    "Cast": lambda engine, x, to, saturate=1: cast(engine, x, tensor_dtype_to_np_dtype(to), saturate),
    "CastLike": lambda engine, x, like, saturate=1: cast(engine, x, like.dtype, saturate),
    "Tile": lambda engine, x, repeats: engine.tile(front(x), repeats=by_axis(x, repeats)),
    "Concat": lambda engine, *xs, axis: engine.concatenation(*map(front, xs), axis=letters(xs[0], [axis])),
    "Reshape": lambda engine, x, shape, allowzero=0: engine.reshape(front(x), shape=shape),
    "Flatten": lambda engine, x, axis=1: engine.reshape(front(x), shape=(math.prod(x.shape[:axis]), -1)),
    "GlobalAveragePool": lambda engine, x: pool("average", engine, x, kernel_shape=x.shape[2:]),
    "GlobalMaxPool": lambda engine, x: pool("max", engine, x, kernel_shape=x.shape[2:]),
}


def cast(engine, x, to, saturate=1):
    """ONNX saturates on the way to an 8-bit float unless it is told not to; reorder never does."""
    dtype = data_type(to)
    if not dtype.is_float:
        is_inside = dtype.min <= x.astype(float).min() and x.astype(float).max() <= dtype.max
        require(is_inside, "Cast to an integer that is too small: ONNX wraps, reorder saturates")
    if dtype.is_float and dtype.size_bits == 8 and saturate:
        x = engine.activation(
            engine.reorder(front(x), dtype="f32"), function="clamp", a=dtype.min, b=dtype.max
        )
    return engine.reorder(front(x), dtype=dtype)


def for_each_element(engine, x, values, axis, block_size):
    """A scale or a zero point in f32, in a shape that broadcasts over `front(x)`."""
    if block_size:
        values = values.repeat(block_size, axis).take(range(x.shape[axis]), axis)
    elif values.size > 1:
        values = values.reshape([-1 if place == axis % x.ndim else 1 for place in range(x.ndim)])
    return engine.reorder(front(values), dtype="f32")


@operator("QuantizeLinear")
def quantize_linear(engine, x, scale, zero_point=None, axis=1, block_size=0, output_dtype=0, saturate=1):
    if zero_point is None:
        zero_point = np.zeros(scale.shape, tensor_dtype_to_np_dtype(output_dtype))
    scale, offset = (for_each_element(engine, x, each, axis, block_size) for each in (scale, zero_point))
    quotient = engine.eltwise(front(x), scale, mode="div")
    if data_type(zero_point.dtype).is_float:
        return cast(engine, engine.eltwise(quotient, offset, mode="sum"), zero_point.dtype, saturate)
    # Around 1.5 * 2^23 the values of f32 are the integers, so adding that rounds, with ties to even.
    rounding = np.float32([1.5 * 2**23])
    whole = engine.eltwise(quotient, rounding, -rounding, offset, mode="sum")
    return engine.reorder(whole, dtype=zero_point.dtype)


@operator("DequantizeLinear")
def dequantize_linear(engine, x, scale, zero_point=None, axis=1, block_size=0):
    zero_point = np.zeros(scale.shape, x.dtype) if zero_point is None else zero_point
    factor, offset = (for_each_element(engine, x, each, axis, block_size) for each in (scale, zero_point))
    centred = engine.eltwise(engine.reorder(front(x), dtype="f32"), offset, mode="sub")
    results = [engine.eltwise(centred, factor, mode="prod", dtype=scale.dtype)]
    if data_type(x.dtype) in CODES:
        # As compressed weights, which the identity matrix reads out. The quantised axis is the inputs.
        place = axis % x.ndim
        rows = np.moveaxis(x, place, -1)
        terms, groups = rows.shape[-1], (scale.shape[place] if block_size else scale.size)

        def by_group(values):
            values = np.moveaxis(values, place, -1) if block_size else values.ravel()
            return np.broadcast_to(values, (*rows.shape[:-1], groups)).reshape(-1, groups)

        weights = engine.fully_connected(
            np.eye(terms, dtype=scale.dtype),
            rows.reshape(-1, terms),
            weights_scale=by_group(scale),
            weights_zero_point=by_group(zero_point),
            group_size=block_size or None,
        )
        results.append(np.moveaxis(weights.reshape(terms, *rows.shape[:-1]), 0, place))
    return results


@operator("Clip")
def clip(engine, x, low=None, high=None):
    a, b = (-math.inf if low is None else float(low)), (math.inf if high is None else float(high))
    require(a <= b, "Clip's bounds cross: ONNX gives the upper one, clDNN the lower")
    return engine.activation(front(x), function="clamp", a=a, b=b)


@operator("BatchNormalization")
def batch_normalization(engine, x, scale, bias, mean, variance, epsilon=1e-5, training_mode=0):
    require(not training_mode, "training")
    factor = scale / np.sqrt(variance + np.float32(epsilon))
    return engine.scale(front(x), factor, bias - mean * factor)


@operator("InstanceNormalization")
def instance_normalization(engine, x, scale, bias, epsilon=1e-5):
    return engine.scale(engine.mvn(front(x), epsilon=epsilon), scale, bias)


@operator("GroupNormalization")
def group_normalization(engine, x, scale, bias, num_groups, epsilon=1e-5):
    groups = engine.mvn(engine.reshape(x, shape=(0, num_groups, -1)), epsilon=epsilon)
    return engine.scale(engine.reshape(groups, shape=x.shape), scale, bias)


@operator("LayerNormalization")
def layer_normalization(engine, x, scale, bias, axis=-1, epsilon=1e-5):
    axes = letters(x, range(axis % x.ndim, x.ndim))
    normal = engine.mvn(front(x), axes=axes, epsilon=epsilon).reshape(x.shape)
    mean = engine.reduce(front(x), mode="mean", axes=axes)
    squares = engine.reduce(engine.eltwise(front(x), mean, mode="squared_diff"), mode="mean", axes=axes)
    shifted = engine.activation(squares, function="linear", a=1, b=epsilon)
    return engine.scale(*back(normal, scale, bias)), mean, engine.activation(shifted, function="pow", a=-0.5)


@operator("MeanVarianceNormalization")
def mean_variance_normalization(engine, x, axes=(0, 2, 3), epsilon=1e-9):
    # ONNX adds its epsilon to the deviation, and mvn to the variance.
    return engine.mvn(front(x), axes=letters(x, axes), epsilon=epsilon**2)


@operator("LRN")
def lrn(engine, x, size, alpha=1e-4, beta=0.75, bias=1.0):
    return engine.lrn(x, size=size, alpha=alpha, beta=beta, k=bias)


@operator("Transpose")
def transpose(engine, x, perm=None):
    order = letters(x, reversed(range(x.ndim)) if perm is None else perm)
    return engine.permute(front(x), order=order + "bfyx"[x.ndim :])


@operator("DepthToSpace")
def depth_to_space(engine, x, blocksize, mode="DCR"):
    blocks = (blocksize, blocksize, -1) if mode == "DCR" else (-1, blocksize, blocksize)
    split = engine.reshape(x, shape=(0, *blocks, *x.shape[2:]))
    moved = engine.permute(split, order="bzyfxw" if mode == "DCR" else "bfywxz")
    return engine.reshape(moved, shape=(0, -1, *(extent * blocksize for extent in x.shape[2:])))


@operator("SpaceToDepth")
def space_to_depth(engine, x, blocksize, mode="DCR"):
    rows, columns = (extent // blocksize for extent in x.shape[2:])
    split = engine.reshape(x, shape=(0, 0, rows, blocksize, columns, blocksize))
    moved = engine.permute(split, order="bzxfwy" if mode == "DCR" else "bfzxwy")
    return engine.reshape(moved, shape=(0, -1, rows, columns))


@operator("Expand")
def expand(engine, x, shape):
    source, target = back(x, np.empty(shape))
    return engine.broadcast(source, broadcast_sizes=tuple(map(max, source.shape, target.shape)))


@operator("Gather")
def gather(engine, x, indices, axis=0):
    place = axis % x.ndim
    shape = x.shape[:place] + indices.shape + x.shape[place + 1 :]
    return engine.gather(front(x), front(indices), axis=letters(x, [axis]), shape=shape)


@operator("Slice")
def slice_(engine, x, starts, ends, axes=None, steps=(1,)):
    require(set(steps) == {1}, "crop has no steps")
    axes = range(len(starts)) if axes is None else axes
    spans = [range(x.shape[axis])[start:end] for axis, start, end in zip(axes, starts, ends, strict=True)]
    offsets = by_axis(x, [span.start for span in spans], axes)
    return engine.crop(front(x), offsets=offsets, sizes=by_axis(x, map(len, spans), axes))


@operator("Split")
def split(engine, x, sizes=None, axis=0, *, num_outputs):
    name, extent = letters(x, [axis]), x.shape[axis]
    starts = range(0, extent, math.ceil(extent / num_outputs)) if sizes is None else np.cumsum(sizes) - sizes
    return tuple(
        engine.crop(front(x), offsets={name: start}, upper={name: extent - end})
        for start, end in zip(starts, [*starts[1:], extent], strict=True)
    )


@operator("Pad")
def pad(engine, x, pads, value=None, axes=None, mode="constant"):
    lower, upper = (by_axis(x, side, axes) for side in np.maximum(pads, 0).reshape(2, -1))
    offsets, end = (by_axis(x, side, axes) for side in np.maximum(-pads, 0).reshape(2, -1))
    if mode == "constant":
        grown = engine.border(front(x), lower=lower, upper=upper, value=0 if value is None else value.item())
        return engine.crop(grown, offsets=offsets, upper=end)
    cropped = engine.crop(front(x), offsets=offsets, upper=end)
    return engine.border(cropped, lower=lower, upper=upper, mode=mode.replace("reflect", "mirror_101"))


@operator("MatMul")
def matmul(engine, a, b):
    return engine.gemm(*back(a, b[:, None] if b.ndim == 1 else b))


@operator("Gemm")
def gemm(engine, a, b, *c, alpha=1.0, beta=1.0, transA=0, transB=0):
    transposes = {"transpose_input0": bool(transA), "transpose_input1": bool(transB)}
    results = [engine.gemm(*back(a, b, *c), alpha=alpha, beta=beta, **transposes)]
    if (alpha, beta, transA, a.ndim) == (1, 1, 0, 2) and all(
        each.shape == (1, results[0].shape[3]) for each in c
    ):
        results.append(engine.fully_connected(a, b if transB else b.T, *c))
    # A list holds several ways to one result.
    return results


def planes(x):
    """A single spatial axis becomes x."""
    return x[:, :, None] if x.ndim == 3 else x


def window(x, taps, strides=None, dilations=None, pads=None, auto_pad="NOTSET", ceil_mode=0):
    """Our parameters for ONNX's, and the padding that the windows need before the input and after it."""
    extents, ones = np.array(x.shape[2:]), [1] * (x.ndim - 2)
    strides, dilations = np.array(strides or ones), np.array(dilations or ones)
    span = (np.array(taps) - 1) * dilations + 1
    before, after = np.reshape(pads or [0] * 2 * len(ones), (2, -1))
    if auto_pad.startswith("SAME"):
        total = np.maximum((-(-extents // strides) - 1) * strides + span - extents, 0)
        before = (total + (auto_pad == "SAME_LOWER")) // 2
        after = total - before
    size = (extents + before + after - span + ceil_mode * (strides - 1)) // strides + 1
    size -= (size - 1) * strides >= extents + before
    params = {"stride": lifted(strides), "dilation": lifted(dilations), "input_offset": lifted(-before, 0)}
    # Where ONNX rounds up too, pooling's own rule for the size is put to the test.
    if not ceil_mode or (before != after).any():
        params["output_size"] = lifted(size)
    return params, before, np.maximum((size - 1) * strides + span - extents - before, 0)


def lifted(values, unit=1):
    return (unit, *values) if len(values) == 1 else tuple(values)


def pool(mode, engine, x, kernel_shape, **geometry):
    params, before, after = window(x, kernel_shape, **geometry)
    x = planes(x)
    if mode == "average" and (after > before).any():
        # ONNX counts taps that overhang the padding, and clDNN does not. So they become real zeros.
        x = engine.border(x, lower=(0, 0, *lifted(before, 0)), upper=(0, 0, *lifted(after, 0)))
        params["input_offset"] = 0
    return engine.pooling(x, mode=mode, size=lifted(kernel_shape), **params)


@operator("MaxPool")
def max_pool(engine, x, num_outputs=1, storage_order=0, **attributes):
    require(num_outputs == 1, "pooling gives no argmax")
    return pool("max", engine, x, **attributes)


@operator("AveragePool")
def average_pool(engine, x, count_include_pad=0, **attributes):
    return pool("average" if count_include_pad else "average_no_padding", engine, x, **attributes)


@operator("Conv")
def conv(engine, x, weights, *bias, group=1, kernel_shape=None, **geometry):
    params, _, _ = window(x, weights.shape[2:], **geometry)
    return engine.convolution(planes(x), planes(weights), *bias, groups=group, **params)


@operator("ConvTranspose")
def conv_transpose(
    engine, x, weights, *bias, group=1, strides=(1, 1), dilations=(1, 1), pads=(0,) * 4, **rest
):
    require(x.ndim < 5, "deconvolution has no z")
    x, weights = planes(x), planes(weights)
    # From [in, out of the group] to [out, in of the group].
    weights = weights.reshape(group, -1, *weights.shape[1:]).swapaxes(1, 2)
    weights = weights.reshape(-1, *weights.shape[2:])
    extents, (before, after) = np.array(x.shape[2:]), np.reshape(pads, (2, 2))
    full = (extents - 1) * strides + (np.array(weights.shape[2:]) - 1) * dilations + 1
    size = rest.get("output_shape", full - before - after + rest.get("output_padding", 0))
    if rest.get("auto_pad", "").startswith("SAME"):
        size = extents * strides
        before = (full - size + (rest["auto_pad"] == "SAME_LOWER")) // 2
    params = {"stride": strides, "dilation": dilations, "input_offset": -before}
    if rest or (before != after).any():
        params["output_size"] = size
    return engine.deconvolution(x, weights, *bias, groups=group, **params)
