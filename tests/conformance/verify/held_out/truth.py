"""The truths, as a user would write them: most compute in the type of their inputs."""

import numpy as np


def online_log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def scaled_norm(x):
    return np.linalg.norm(x, axis=-1)


def cosine_similarity(a, b):
    return (a * b).sum(-1) / np.maximum(scaled_norm(a) * scaled_norm(b), 1e-8)


def residual_rms_norm(x, skip, weight):
    x = x.astype(np.float32) + skip
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def rational_mish(x):
    return x * np.tanh(softplus(x))


def half_swiglu(gate, up):
    gate = gate.astype(np.float32)
    return gate / (1 + np.exp(-gate)) * up


def row_quantise(x):
    step = np.abs(x).max(-1, keepdims=True) / 127
    return np.rint(x / np.where(step == 0, 1, step)).astype(np.int8)


def fake_quantise(x):
    return np.rint((np.clip(x, -1.5, 2.5) + 1.5) / 4 * 255) / 255 * 4 - 1.5


def rotary(x):
    rows, pairs = x.shape[0], x.shape[1] // 2
    angles = np.outer(np.arange(rows), 10000.0 ** (-np.arange(pairs) / pairs))
    turned = (x[:, 0::2] + 1j * x[:, 1::2]) * np.exp(1j * angles)
    return np.stack([turned.real, turned.imag], -1).reshape(x.shape)


def half_gemv(matrix, vector):
    return matrix.astype(np.float32) @ vector.astype(np.float32)


def log_sum_exp(x):
    top = x.max(-1)
    return top + np.log(np.exp(x - top[:, None]).sum(-1))


def staged_mean(x):
    return x.mean(-1)


def half_instance_norm(x):
    x = x.astype(np.float32)
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def unit_rows(x):
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def selu(x):
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


def softplus(x):
    return np.logaddexp(0, x)


def half_hard_swish(x):
    x = x.astype(np.float32)
    return x * np.clip(x + 3, 0, 6) / 6


def affine_quantise(x):
    return np.clip(np.rint(x / 0.5) + 127, 0, 255).astype(np.uint8)


def half_dequantise(x, scales):
    return (x.astype(np.float32) - 3) * scales[:, None]


def half_blend(a, b):
    return 0.7 * a.astype(np.float32) + 0.3 * b.astype(np.float32)
