import numpy as np


def rms_norm(x, gains):
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + 1e-5) * gains
