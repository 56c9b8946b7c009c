"""One function for each kernel, in the plain way that a user would write it."""

import math

import numpy as np


def _sum(x):
    return x.sum(1, keepdims=True)


def _mean(x):
    return x.mean(1, keepdims=True)


def _top(x):
    return x.max(1, keepdims=True)


def _rms_norm(x):
    x = x.astype(np.float64)
    return x / np.sqrt(_mean(x * x) + 1e-6)


def _softmax(x):
    terms = np.exp(x - _top(x))
    return terms / _sum(terms)


def _response_norm(x):
    squares = np.pad(x * x, ((0, 0), (1, 1)))
    return x * (2 + 1e-4 * (squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:])) ** -0.75


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _log_sum_exp(x):
    return _top(x) + np.log(_sum(np.exp(x - _top(x))))


TRUTHS = {
    "sum": _sum,
    "mean": _mean,
    "compensated_sum": _sum,
    "absolute_sum": lambda x: _sum(np.abs(x)),
    "row_length": lambda x: np.linalg.norm(x, axis=1),
    "log_sum_exp": _log_sum_exp,
    "running_sum": lambda x: x.cumsum(1),
    "variance": lambda x: x.var(1),
    "tree_sum": _sum,
    "integer_sum": lambda x: _sum(np.sign(x) * (np.abs(x) // 64)) + x[:, :1],
    "softmax": _softmax,
    "online_softmax": _softmax,
    "log_softmax": lambda x: x - _log_sum_exp(x),
    "layer_norm": lambda x: (x - _mean(x)) / np.sqrt(x.var(1, keepdims=True) + 1e-5),
    "rms_norm": _rms_norm,
    "unit_length": lambda x: x / np.maximum(np.sqrt(_sum(x * x)), 1e-6),
    "min_max": lambda x: (x + _top(-x)) / (np.ptp(x, axis=1, keepdims=True) + 1),
    "response_norm": _response_norm,
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "gelu": lambda x: 0.5 * x * (1 + np.vectorize(math.erf)(x.astype(np.float64) / math.sqrt(2))),
    "softplus": lambda x: np.logaddexp(0, x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "leaky": lambda x: np.where(x > 0, x, 0.1 * x),
    "quick_exp": np.exp,
    "floored": np.floor,
    "wave": lambda x: np.sin(2 * x) / 2,
    "ties_to_even": lambda x: np.clip(np.rint(2 * x), -128, 127),
    "ties_away": lambda x: np.clip(np.sign(x) * np.floor(np.abs(x) + 0.5), -128, 127),
    "saturated": lambda x: np.clip(np.rint(x / 0.3 + 128), 0, 255),
    "symmetric": lambda x: np.clip(np.rint(x * 1.7), -127, 127),
    "dequantised": lambda x: 0.02 * (x.astype(int) - 100),
    "low_nibble": lambda x: 0.3 * (x % 16 - 8.0),
    "fake_quantised": lambda x: np.rint(np.clip(x, -4, 4) * 31.75) / 31.75,
    "largest_scaled": lambda x: np.rint(x / np.maximum(_top(np.abs(x)), 1e-8) * 127),
    "half_third": lambda x: x / 3,
    "half_sigmoid": _sigmoid,
    "half_silu": lambda x: x * _sigmoid(x),
    "half_mean_square": lambda x: 16 * _mean(x.astype(np.float32) ** 2),
    "half_dot": lambda x: _sum(x * x[:, ::-1]),
    "half_rms_norm": _rms_norm,
    "half_softmax": _softmax,
}
