import numpy as np


def leaky_ramp(x, slope=0.125):
    return np.where(x < 0, x * x.dtype.type(slope), x)


def cyclic_gain(x):
    return x * np.resize(np.array([1, -2, 0.5], x.dtype), x.shape[1])[:, None, None]
