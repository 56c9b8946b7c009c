"""Find the inputs that one element of the truth depends on, by changing them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.layouts.block_type import BlockType, block_axis
from clref.layouts.dtypes import Array, is_floating
from clref.layouts.errors import InputError
from clref.layouts.layout import Layout
from clref.layouts.notation import write_spans

Box: TypeAlias = Sequence[Array]
"""For each axis of a tensor, some coordinates."""
_MOST_CALLS_PER_AXIS = 96


def needed_inputs(
    truth: Truth, config: Config, inputs: Mapping[str, Array], name: str, at: tuple[int, ...]
) -> dict[str, Box]:
    """For each input that matters, a box around the elements that do."""
    plain = truth.results(config, inputs)[name][at]

    def matters(role: str, axis: int, part: Array) -> bool:
        window = (slice(None),) * axis + (part,)
        # A truth may refuse values outside the range, and mixed changes inside it may cancel, as in a count.
        ends = [np.full_like(inputs[role], end) for end in config.ranges.get(role, ())]
        for other in (*_other_values(inputs[role], config.layouts[role].dtype.is_sign), *ends):
            values = inputs[role].copy()
            values[window] = other[window]
            try:
                result = truth.results(config, {**inputs, role: values})[name][at]
            except InputError:
                continue
            if result != plain and not (np.isnan(result) and np.isnan(plain)):
                return True
        return False

    def along(role: str, axis: int) -> Array:
        """Halve the axis for as long as the calls last. A part that is not looked into counts as a whole."""
        waiting, found = [np.arange(inputs[role].shape[axis])], []
        for _ in range(_MOST_CALLS_PER_AXIS):
            if waiting and matters(role, axis, part := waiting.pop(0)):
                if len(part) == 1:
                    found.append(part)
                else:
                    waiting += np.array_split(part, 2)
        return np.sort(np.concatenate([np.zeros(0, int), *found, *waiting]))

    boxes = {role: [along(role, axis) for axis in range(values.ndim)] for role, values in inputs.items()}
    return {role: box for role, box in boxes.items() if all(each.size for each in box)}


def _other_values(values: Array, is_bits: bool) -> list[Array]:
    """Ways to change every element, so that a sum, a maximum, a minimum and an index each feel one."""
    if is_bits:
        return [-values, np.ones_like(values), -np.ones_like(values)]
    steps = np.random.default_rng(0).integers(20, 40, values.shape)
    with np.errstate(all="ignore"):
        others = [
            (values + steps).astype(values.dtype),
            (values - steps).astype(values.dtype),
            (values == 0).astype(values.dtype),
        ]
    return [np.full_like(values, np.nan), *others[:2]] if is_floating(values.dtype) else others


def describe_box(layout: Layout, box: Box, blocks: BlockType | None) -> str:
    """As in "b=0 f=0..15,32 y=0 x=1", or with blocks "b=0 bytes 2..17 of block 1"."""
    words = [f"{axis}={write_spans(values)}" for axis, values in zip(layout.axes, box, strict=True)]
    if blocks:
        axis = block_axis(layout.shape)
        words[axis:] = [blocks.describe(box[axis])]
    return " ".join(words)
