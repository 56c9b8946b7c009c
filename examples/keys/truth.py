import numpy as np


def twice(x):
    return 2 * x


def every_other(x, HALF):
    return x[: 2 * HALF : 2]


def added(x, old):
    return old + x


def looked_up(table, pick):
    assert pick.min() >= 0 and pick.max() < len(table)
    return table[pick]


def root(x):
    assert x.min() >= 0.25 and x.max() <= 1000
    return np.sqrt(x)


def shifted(x, N, P):
    return x / N + P


def total(x):
    return x.sum(keepdims=True)


def best(x):
    return x.max(-1), x.argmax(-1)


def flipped(x):
    return x.T


def counted(x):
    return np.bincount(x, minlength=8)


def permutation(rng, shape, N):
    return rng.permutation(N)


def scattered(x, places):
    return x[np.argsort(places)]


def plan(sizes, layouts):
    n = layouts["input0"].count
    if n == 13:
        return None
    width = 4 if n % 4 == 0 else 1
    return {
        "defines": {"WIDTH": width, "SCALAR": 1 if width == 1 else None},
        "args": ["input0", "output", n, np.float32(2)],
        "global_size": [sizes["N"] // width],
    }
