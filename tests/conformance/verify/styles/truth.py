import numpy as np


def plus_one(x):
    return x + 1


def copy(x):
    return x


def gains(x):
    return x * np.resize(np.float32([1, -2, 0.5]), x.shape[1])[:, None, None]


def channel_sum(x):
    return np.sum(x, axis=1)


def channel_max(x):
    return x.max(axis=1, keepdims=True)


def multiply(x, y):
    return x * y


def count_bits(x):
    return (x > 0).sum(axis=1, keepdims=True)


def add_bytes(a, b):
    return (a.astype(np.int32) + b).clip(-128, 127).astype(np.int8)


def narrow(x):
    return x.astype(np.float16)


def dense(x, weights):
    return x.astype(np.float32) @ weights.astype(np.float32).T


def transpose(x):
    return x.swapaxes(2, 3)


def window(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3)).sum(axis=(4, 5))
