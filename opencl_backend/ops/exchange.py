"""The launches of a kernel whose work-groups hand each other their parts of a row; see kernels/exchange.h."""

import dataclasses

from clref.opencl_backend.build.kernel import Dispatch, per_item
from clref.opencl_backend.runtime.description import DeviceDescription

_GROUPS_PER_UNIT = 2
_PATIENCE = 64


def pays(chunks: int, device: DeviceDescription) -> bool:
    """Whether all the groups that share a row are likely to run at the same time."""
    return device.is_gpu and 1 < chunks <= _GROUPS_PER_UNIT * device.compute_units


def launches(launch: Dispatch, folds: int, posts: int, device: DeviceDescription) -> list[Dispatch]:
    """`launch` as often as it takes at worst, after one that clears the `posts` words for the parts."""
    assert launch.local_size
    words = posts + launch.global_size[0] // launch.local_size[0]
    params = {**launch.params, "POSTS": posts, "SCRATCH_WORDS": words, "PATIENCE": _PATIENCE, "IS_REPEAT": 0}
    # PoCL takes minutes over barriers that follow a return, and then gets them wrong.
    defines = {**launch.defines, "EXCHANGES": 1, "RETURNS_EARLY": int(device.platform != "PoCL")}
    first = dataclasses.replace(launch, params=params, defines=defines, scratch_bytes=4 * words)
    clear = dataclasses.replace(
        per_item(words, device, params, first.defines), entry="clear_posts", scratch_bytes=4 * words
    )
    return [clear, first, *[dataclasses.replace(first, params={**params, "IS_REPEAT": 1})] * folds]
