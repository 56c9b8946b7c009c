import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def convolution(image, weights, bias):
    padded = np.pad(image.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.einsum("bfyxij,ofij->boyx", windows, weights) + bias[:, None, None]
