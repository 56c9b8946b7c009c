import numpy as np


def blur(x):
    return x + np.append(x[1:], 0)
