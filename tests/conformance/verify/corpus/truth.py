import numpy as np


def relu(x):
    return np.maximum(x, 0)


def plus_one(x):
    return x + 1


def add(x, y):
    return x + y


def copy(x):
    return x


def channel_sum(x):
    return x.astype(np.float32).sum(axis=1, keepdims=True)


def scaled_squares(x):
    return (x.astype(np.float32) ** 2).sum(axis=1, keepdims=True) / 64


def plus_next(x):
    return x + np.pad(x, [(0, 0)] * 3 + [(0, 1)])[..., 1:]


def quantise(x):
    return np.clip(np.rint(np.nan_to_num(x)), -128, 127).astype(np.int8)
