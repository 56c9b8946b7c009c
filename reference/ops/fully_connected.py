"""fully_connected."""

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.fully_connected import FullyConnected, is_compressed
from clref.layouts.ops.weighted import is_quantised
from clref.layouts.problem import Problem
from clref.reference.conversion import convert
from clref.reference.ops import weighted
from clref.reference.ops.elementwise import widened
from clref.reference.summation import sum_products, window_order


def fully_connected(problem: Problem[FullyConnected], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    if is_quantised(problem.inputs):
        return _quantised(problem, arrays, arithmetic)
    source, weights, bias = weighted.float_operands(problem, arrays)
    if is_compressed(problem.inputs):
        weights = _decompressed(problem, arrays, arithmetic)
    # Terms first, so that each step reads contiguous memory.
    rows = np.moveaxis(source, 0, -1)[..., None, None, None].copy()
    columns = np.moveaxis(weights.reshape(-1, *source.shape[1:]), 0, -1)[..., None, None].copy()
    _, channels, height, width = source.shape
    terms = ((rows[term], columns[term]) for term in window_order(channels, height, width, arithmetic))
    total = sum_products(terms, arithmetic, bias, problem.input.dtype)
    return weighted.finish_float(total, problem, arithmetic)


def _decompressed(problem: Problem[FullyConnected], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    codes = widened(arrays["weights"], arithmetic).reshape(len(arrays["weights"]), -1)
    group_of_term = np.arange(codes.shape[1]) // problem.op.terms_per_group(problem.inputs)
    scale, zero_point = (
        np.broadcast_to(widened(values, arithmetic), arrays["weights_scale"].shape)[:, group_of_term, 0, 0]
        for values in (arrays["weights_scale"], arrays.get("weights_zero_point", 0))
    )
    weights: Array = (codes - zero_point) * scale
    return weights if arithmetic.is_float64 else convert(weights, problem.input.dtype).astype(np.float64)


def _quantised(problem: Problem[FullyConnected], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    source, weights = (
        arrays[role].reshape(len(arrays[role]), -1).astype(np.int64) for role in problem.op.roles
    )
    weights_qf, input_qf, output_qf = weighted.quantisation_factors(problem, arrays, arithmetic)
    total = (source @ weights.T).astype(np.int32).reshape(problem.output.shape).astype(input_qf.dtype)
    scaled = total * weights_qf * input_qf
    if "bias" in arrays:
        scaled = scaled + arrays["bias"].astype(scaled.dtype)
    stored = weighted.finish_quantised(scaled * output_qf, problem, arithmetic)
    activated = weighted.activate(stored.astype(scaled.dtype), problem.op.activation)
    return weighted.finish_quantised(activated, problem, arithmetic)
