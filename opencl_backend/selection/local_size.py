"""clDNN's rule for local work sizes."""

from collections.abc import Sequence

from clref.opencl_backend.runtime.description import DeviceDescription

CANDIDATES = {
    "2018": (256, 224, 192, 160, 128, 96, 64, 32, 16, 8, 7, 6, 5, 4, 3, 2, 1),
    "2019": (256, 227, 224, 192, 160, 128, 96, 64, 32, 16, 8, 7, 6, 5, 4, 2, 1),
}
_GROUP_LIMIT = 256


def local_size(
    global_size: Sequence[int], device: DeviceDescription, release: str = "2019"
) -> tuple[int, ...]:
    """For each dimension in turn, the largest candidate that divides it and still fits in the group.

    >>> local_size((9, 3, 3), DeviceDescription(), "2018"), local_size((9, 3, 3), DeviceDescription())
    ((3, 3, 3), (1, 1, 1))
    """
    room, sizes = min(_GROUP_LIMIT, device.max_group_size), []
    for size, limit in zip(global_size, device.max_local_sizes, strict=False):
        sizes.append(next(c for c in CANDIDATES[release] if c <= min(room, limit) and size % c == 0))
        room //= sizes[-1]
    return tuple(sizes)
