"""A `Plan`: the steps that run a network on a device, and the buffer in which each tensor lies."""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clref.layouts.layout import Layout
from clref.layouts.network import Layer, Node
from clref.opencl_backend.selection.selector import Choice


class Action(enum.Enum):
    KERNEL = enum.auto()
    """A layer's own kernel."""
    REORDER = enum.auto()
    """A copy that the planner inserted."""
    IN_PLACE = enum.auto()
    """Nothing runs: the layer's result already lies where it belongs."""
    STAND_IN = enum.auto()
    """The caller runs the layer."""


@dataclass(frozen=True, eq=False)
class Step:
    layer: str
    """The layer that the step computes, or prepares for."""
    action: Action
    inputs: Mapping[str, str]
    """Tensors by role. A node's tensor has the node's name."""
    output: str
    choice: Choice | None = None

    def __str__(self) -> str:
        how = self.choice.kernel.name if self.choice else self.action.name.lower().replace("_", " ")
        return f"{self.output} = {how}({', '.join(self.inputs.values())})"


class Buffer(NamedTuple):
    size_bytes: int
    prepared: Layout | None
    """The layout for which padding and spare lanes are set, once. Without one, they hold leftovers."""


class Place(NamedTuple):
    buffer: int
    layout: Layout
    owner: str
    """The tensor that spans the buffer. If it is another one, this tensor's padding holds that one's data."""


@dataclass(frozen=True, eq=False)
class Plan:
    nodes: Mapping[str, Node]
    outputs: tuple[str, ...]
    buffers: tuple[Buffer, ...]
    places: Mapping[str, Place]
    setup: tuple[Step, ...]
    """Run once: the reorders of constants."""
    steps: tuple[Step, ...]

    @property
    def features(self) -> list[str]:
        """What the plan does beyond running one kernel for each layer."""
        layers = {name: node for name, node in self.nodes.items() if isinstance(node, Layer)}
        in_place = [layers[step.layer] for step in self.steps if step.action is Action.IN_PLACE]
        owners = {name: place for name, place in self.places.items() if place.owner == name}
        users = Counter(place.buffer for place in owners.values())
        found = {
            **{f"in-place-{layer.problem.op.name}": True for layer in in_place},
            "inserted-reorder": any(step.action is Action.REORDER for step in self.steps),
            "reordered-constant": bool(self.setup),
            "producer-padding": any(
                self.places[name].layout != layer.layout for name, layer in layers.items() if name in owners
            ),
            "stored-padding": any(
                step.choice and step.choice.kernel.key.stored_padding and step.choice.problem.input.is_padded
                for step in self.steps
            ),
            "reused-buffer": max(users.values()) > 1,
        }
        return sorted(name for name, present in found.items() if present)

    def __repr__(self) -> str:
        given = [name for name, node in self.nodes.items() if not isinstance(node, Layer)]
        sections: dict[str, Sequence[tuple[str, str]]] = {
            "given": [(name, name) for name in given],
            "once": [(str(step), step.output) for step in self.setup],
            "each run": [(str(step), step.output) for step in self.steps],
        }
        width = max(len(text) for rows in sections.values() for text, _ in rows)
        lines = []
        for title, rows in sections.items():
            if rows:
                lines.append(f"{title}:")
            for text, name in rows:
                buffer, layout, owner = self.places[name]
                inside = f" (inside {owner})" if owner != name else ""
                lines.append(f"  {text:{width}}  {f'#{buffer}':>3}  {layout}{inside}")
        size_bytes = sum(buffer.size_bytes for buffer in self.buffers)
        return "\n".join([*lines, f"{len(self.buffers)} buffers, {size_bytes:,} bytes"])
