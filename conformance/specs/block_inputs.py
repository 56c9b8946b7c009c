"""An input of a block type. Its layout counts bytes, while the spec's shape and the truth count values."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from clref.conformance.generation.blocks import decode, find_block_type
from clref.conformance.specs.keys import as_list
from clref.layouts.block_type import BlockType, block_axis
from clref.layouts.dtypes import F32, Array
from clref.layouts.errors import InputError
from clref.layouts.format import Digit, Format
from clref.layouts.layout import Layout


def read_block_type(given: Any) -> BlockType | None:
    """From the key `dtype`."""
    found = [find_block_type(each) for each in as_list(given)]
    if len(found) > 1 and any(found):
        raise InputError("dtype lists a block type among others; give it on its own, in a spec for each type")
    return found[0] if found else None


def require_rows(block: BlockType, format: Format, rank: int, padded: str) -> None:
    """`rank` is how many axes the shape names, and `padded` has the axes that may get padding."""
    axis, later = format.axes[rank - 1], format.axes[rank:]
    storage = [digit for digit in format.digits if digit.axes not in tuple(later)]
    is_plain = not (format.align or format.image or any(digit.modulus for digit in format.digits))
    if not is_plain or storage[-1] != Digit(axis) or set(later) & set(padded):
        raise InputError(
            f"the blocks of {block} run along {axis}, so its bytes must lie one after another; "
            f"give a plain format such as bfyx, and pad no axis after {axis}"
        )


def layout_of_bytes(layout: Layout, block: BlockType, axis: int) -> Layout:
    """`layout` counts values along this axis, and its padding there counts blocks."""

    def scaled(counts: tuple[int, ...], unit: int) -> tuple[int, ...]:
        return (*counts[:axis], counts[axis] // unit * block.size_bytes, *counts[axis + 1 :])

    if layout.shape[axis] % block.values:
        raise InputError(
            f"a row of {block} has {layout.shape[axis]} values, which is no multiple of {block.values}"
        )
    shape, lower, upper = scaled(layout.shape, block.values), scaled(layout.lower, 1), scaled(layout.upper, 1)
    return dataclasses.replace(layout, shape=shape, lower=lower, upper=upper)


def layout_of_values(layout: Layout, block: BlockType | None) -> Layout:
    """What the truth gets in place of a tensor with this layout."""
    return Layout(F32, layout.format, _shape_of_values(layout.shape, block)) if block else layout


def decoded(blocks: Mapping[str, BlockType], inputs: Mapping[str, Array]) -> dict[str, Array]:
    """The inputs, with the values of those that have a block type."""
    found = dict(inputs)
    for role, block in blocks.items():
        found[role] = decode(block, inputs[role].ravel()).reshape(_shape_of_values(inputs[role].shape, block))
    return found


def _shape_of_values(shape: tuple[int, ...], block: BlockType) -> tuple[int, ...]:
    axis = block_axis(shape)
    return (*shape[:axis], shape[axis] // block.size_bytes * block.values, *shape[axis + 1 :])
