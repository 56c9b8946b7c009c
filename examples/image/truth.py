import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def depthwise(x, taps, S, P):
    padded = np.pad(x.astype(np.float32), ((0, 0), (0, 0), (P, P), (P, P)))
    windows = sliding_window_view(padded, taps.shape[2:], axis=(2, 3))[:, :, ::S, ::S]
    return np.einsum("bfyxij,fij->bfyx", windows, taps[0].astype(np.float32))
