"""Find the loads and stores of a vector that mean only some of its components.

For `p[i].x = 1` clang loads the whole vector, changes it and stores it again. Taken literally, items that
write different components would race and lose each other's updates, and the others would seem to be read.
"""

import collections
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.frontend.ir import Instruction, Literal, Operand, Register, Shape
from clref.reference.emulator.operations import shuffle_mask


class PartialStore(NamedTuple):
    value: Operand
    place: Operand | None
    """The component that a scalar goes to."""
    places: Array | None = None
    """Or the components that a vector's go to, and which of that vector's those are."""
    sources: Array | None = None


class Partial(NamedTuple):
    loads: dict[Instruction, Array]
    """The components that a load really needs, as a column."""
    stores: dict[Instruction, PartialStore]
    dropped: set[Instruction]


def find_partial(blocks: Sequence[Sequence[Instruction]], promoted: Collection[Operand]) -> Partial:
    """Variables that are `promoted` are not in memory, so they are left as they are."""
    found, users = Partial({}, {}, set()), collections.defaultdict[Operand, list[Instruction]](list)
    instructions = [each for block in blocks for each in block]
    for instruction in instructions:
        for operand in instruction.operands:
            if isinstance(operand, Register):
                users[operand].append(instruction)
    for load in instructions:
        if load.opcode != "load" or not load.result or load.result.type.shape is not Shape.VECTOR:
            continue
        if load.operands[0] in promoted or len(users[load.result]) != 1:
            continue
        (user,) = users[load.result]
        if user.operands[0] != load.result or not user.result:
            continue
        following = users[user.result]
        is_stored_back = [(each.opcode, each.operands) for each in following] == [
            ("store", (user.result, load.operands[0]))
        ]
        if is_stored_back and (store := _as_store(user)):
            found.stores[following[0]] = store
            found.dropped.update((load, user))
        elif (needed := _needed(user)) is not None:
            found.loads[load] = needed[:, None]
    return found


def _as_store(change: Instruction) -> PartialStore | None:
    if change.opcode == "insertelement":
        return PartialStore(change.operands[1], change.operands[2])
    if change.opcode != "shufflevector":
        return None
    mask, count = shuffle_mask(change)[0], change.operands[0].type.count
    is_new = mask >= count
    if len(mask) != count or not is_new.any() or (mask != np.arange(count))[~is_new].any():
        return None
    return PartialStore(change.operands[1], None, np.flatnonzero(is_new)[:, None], mask[is_new] - count)


def _needed(user: Instruction) -> Array | None:
    count = user.operands[0].type.count
    if user.opcode == "extractelement" and isinstance(place := user.operands[1], Literal):
        return place.data.astype(np.int64) if 0 <= place.data[0] < count else None
    if user.opcode == "shufflevector":
        mask, is_undefined = shuffle_mask(user)
        needed = np.unique(mask[(mask < count) & ~is_undefined[:, 0]]).astype(np.int64)
        return needed if needed.size else None
    return None
