"""Turn a wrong address formula into mistakes, for one tensor or for several at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from clref.conformance.core.tolerance import Lanes
from clref.conformance.diagnosis.simulation import Mistake, Scene, Writes, grid
from clref.layouts.dtypes import Array
from clref.layouts.errors import listing
from clref.layouts.integers import round_up
from clref.layouts.layout import Layout

Address: TypeAlias = Callable[[Layout, list[Array]], Array]
"""From a tensor's true layout and coordinates to the offsets that the kernel uses."""


def in_each(scenes: Sequence[Scene], text: str, address: Address) -> Iterator[Mistake]:
    """The mistake in each tensor alone, and in several at once."""
    for roles in role_sets(scenes):
        yield Mistake(text.format(subject(roles)), partial(replay_at, roles, address), roles)


def replay_at(roles: Sequence[str], address: Address, scene: Scene) -> Writes:
    def offsets(layout: Layout, shape: Sequence[int]) -> Array:
        return np.broadcast_to(address(layout, grid(shape)), shape)

    found = {role: offsets(scene.layouts[role], scene.layouts[role].shape) for role in roles}
    # Most mistakes make no difference to most layouts, and the truth need not be asked then.
    misread = [role for role in roles if (found[role] != scene.layouts[role].offsets()).any()]
    values = scene.compute({role: scene.read(role, found[role]) for role in misread if role != "output"})
    output = scene.output
    if "output" not in roles:
        return scene.in_place(values)
    # What a kernel may write to spare lanes lands in the wrong place too.
    whole = [
        round_up(extent, output.format.multiples.get(axis, 1))
        for axis, extent in zip(output.axes, output.shape, strict=True)
    ]
    is_spare = np.ones(whole, bool) & (scene.tolerance.lanes is not Lanes.UNTOUCHED)
    is_spare[tuple(map(slice, output.shape))] = False
    return Writes(found["output"], values, unsure=offsets(output, whole)[is_spare])


def role_sets(scenes: Sequence[Scene]) -> list[tuple[str, ...]]:
    roles = tuple(scenes[0].layouts)
    sets = [*((role,) for role in roles), roles[:-1], (roles[0], roles[-1])[: len(roles)], roles]
    return list(dict.fromkeys(filter(None, sets)))


def subject(roles: Sequence[str]) -> str:
    read = [role for role in roles if role != "output"]
    parts = (
        [f"{listing(read)} {'is' if len(read) == 1 and read != ['weights'] else 'are'} read"] if read else []
    )
    if "output" in roles:
        parts.append("the output is written")
    return " and ".join(parts)


def all_axes(scenes: Sequence[Scene]) -> str:
    return max((layout.axes for layout in scenes[0].layouts.values()), key=len)


def as_if(change: Callable[[Layout], Layout]) -> Address:
    return lambda layout, at: change(layout).offset_unchecked(at)
