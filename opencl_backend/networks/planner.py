"""Plan a network. This is a pure function of the graph and a description of the device.

Kernels are chosen first, for the layouts that the network states. Each saving (padding written by the
producer, a concatenation or a crop in place) is then tried, and kept if every kernel still accepts its
tensors without another copy.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.network import Constant, Layer, Network
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem
from clref.opencl_backend.build.boxes import box_layout
from clref.opencl_backend.build.kernel import Kernel
from clref.opencl_backend.networks.buffers import assign_buffers, lifetimes
from clref.opencl_backend.networks.placement import CUTS, JOINS, Box, Placement, can_nest
from clref.opencl_backend.networks.plan import Action, Place, Plan, Step
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection.selector import Choice, Preferences, Refusal, consider, select

ForcedKernels: TypeAlias = Mapping[str, str | type[Kernel[Any]]]
"""By layer name, a registered kernel's name or class."""


def plan_network(
    network: Network,
    device: DeviceDescription | None = None,
    *,
    kernels: ForcedKernels | None = None,
    deny: Collection[str] = (),
    stand_ins: Collection[str] = (),
) -> Plan:
    """The plan for a device; by default for a GPU like those that clDNN was written for.

    `kernels` forces a kernel by layer name, and `deny` names kernels to avoid. The layers in `stand_ins` get
    no kernel, and their tensors keep the stated layouts.
    """
    denied = (deny,) if isinstance(deny, str) else tuple(deny or ())
    planner = Planner(network, device or DeviceDescription(), kernel_names(kernels), denied, stand_ins)
    return _Scheduler(planner, planner.place()).plan()


def kernel_names(kernels: ForcedKernels | None) -> dict[str, str]:
    if not isinstance(kernels or {}, Mapping):
        raise InputError(f"kernels={quote(kernels)} names no layer; give a dict from layer to kernel")
    return {layer: str(getattr(kernel, "name", kernel)) for layer, kernel in (kernels or {}).items()}


class Planner:
    """Chooses the kernels and the placement."""

    def __init__(
        self,
        network: Network,
        device: DeviceDescription,
        forced: Mapping[str, str],
        denied: Collection[str],
        stand_ins: Collection[str],
    ) -> None:
        self.nodes, self.layers, self.outputs = dict(network.nodes), network.layers, network.outputs
        self.device, self.denied = device, denied
        if both := set(forced) & set(stand_ins):
            raise InputError(
                f"layer {min(both)} has both a forced kernel and a stand-in; give only one of them"
            )
        self._must_run = {network.find_layer(name).name for name in (*forced, *stand_ins)}
        outside = [network.find_layer(name) for name in stand_ins]
        self._exposed = {name for layer in outside for name in (layer.name, *layer.sources.values())}
        self._kernels = {
            layer.name: self.select(layer.name, layer.problem, forced.get(layer.name)).kernel
            for layer in self.layers
            if layer.name not in stand_ins
        }
        self._verdicts: dict[tuple[Any, ...], Choice | Refusal] = {}

    def select(self, layer: str, problem: Problem[Any], force: str | None = None) -> Choice:
        try:
            return select(problem, self.device, Preferences(force, self.denied))
        except InputError as error:
            raise type(error)(f"layer {layer}: {error}") from None

    def verdict(self, layer: Layer, placement: Placement) -> Choice | Refusal | None:
        """What the layer's kernel makes of a placement; None if it runs no kernel."""
        if layer.name not in self._kernels or layer.name in placement.in_place:
            return None
        inputs = {role: placement.layout(source) for role, source in layer.sources.items()}
        key = (layer.name, *inputs.values(), output := placement.layout(layer.name))
        if key not in self._verdicts:
            problem = Problem(layer.problem.op, inputs, output)
            self._verdicts[key] = consider(self._kernels[layer.name], problem, self.device, Preferences())
        return self._verdicts[key]

    def place(self) -> Placement:
        placement = Placement({name: node.layout for name, node in self.nodes.items()})
        copies = self._copies(placement)
        assert copies is not None
        for layer in self.layers:
            for trial in self._paddings(layer, placement):
                if (needed := self._copies(trial)) is not None and needed < copies:
                    placement, copies = trial, needed
        optional = [layer for layer in self.layers if layer.name not in self._must_run]
        for layer in optional:
            for name, box in self._boxes(layer):
                if name in placement.boxes or not self._is_movable(name):
                    continue
                trial = placement.nested(name, box, layer.name)
                if (needed := self._copies(trial)) is not None and needed <= copies:
                    placement, copies = trial, needed
        return placement

    def _is_movable(self, name: str) -> bool:
        """Padding that the network states is a promise about the buffer, so such a tensor stays as it is."""
        node = self.nodes[name]
        return isinstance(node, Layer) and not node.layout.is_padded and name not in self._exposed

    def _paddings(self, layer: Layer, placement: Placement) -> Iterator[Placement]:
        """Placements in which a producer writes the padding that this layer's kernel asks for."""
        if isinstance(choice := self.verdict(layer, placement), Choice):
            for role, source in layer.sources.items():
                held, wanted = placement.layout(source), choice.problem.inputs[role]
                if self._is_movable(source) and wanted.is_padded and can_nest(held, wanted):
                    yield placement.widened(source, wanted)

    def _boxes(self, layer: Layer) -> Iterator[tuple[str, Box]]:
        """The tensors that, by lying inside another, would spare this layer its work."""
        problem, op = layer.problem, layer.problem.op.name
        if op in CUTS and can_nest(layer.layout, problem.input):
            yield layer.name, Box(next(iter(layer.sources.values())), CUTS[op](problem))
        if op in JOINS and problem.op.moves_bits(problem.inputs, problem.output):
            for role, corner in JOINS[op](problem).items():
                if can_nest(problem.inputs[role], layer.layout):
                    yield layer.sources[role], Box(layer.name, corner)

    def _copies(self, placement: Placement) -> set[tuple[str, str]] | None:
        """The layers and roles that need a reorder first; None if the placement cannot work."""
        copies = set()
        for layer in self.layers:
            verdict, read = self.verdict(layer, placement), []
            if isinstance(verdict, Refusal):
                return None
            if verdict:
                kept = [
                    r for r, s in layer.sources.items() if verdict.problem.inputs[r] == placement.layout(s)
                ]
                copies |= {(layer.name, role) for role in layer.sources if role not in kept}
                read = [layer.sources[role] for role in kept]
                if self.takes_neighbours_for_zeros(layer, verdict, placement):
                    return None
            elif layer.name in placement.in_place:
                read = [layer.sources[role] for role in strays(layer, placement)]
            # Kernels declare their pointers `restrict`.
            if placement.owner(layer.name) in map(placement.owner, read):
                return None
        return copies

    def takes_neighbours_for_zeros(self, layer: Layer, choice: Choice, placement: Placement) -> bool:
        source = next(iter(layer.sources.values()))
        is_kept = choice.problem.input == placement.layout(source)
        return choice.kernel.key.stored_padding and is_kept and source in placement.boxes


def strays(layer: Layer, placement: Placement) -> dict[str, Box]:
    """By role, the inputs of an in-place layer that lie elsewhere, and the box that each is copied to."""
    corners = JOINS[op](layer.problem) if (op := layer.problem.op.name) in JOINS else {}
    boxes = {role: Box(layer.name, corner) for role, corner in corners.items()}
    return {role: box for role, box in boxes.items() if placement.boxes.get(layer.sources[role]) != box}


class _Scheduler:
    """Turns a placement into steps and buffers."""

    def __init__(self, planner: Planner, placement: Placement) -> None:
        self._planner, self._placement = planner, placement
        self._layouts = {name: placement.layout(name) for name in planner.nodes}
        self._owners = {name: placement.owner(name) for name in planner.nodes}
        self._copies: dict[tuple[str, Layout], str] = {}
        self._setup: list[Step] = []
        self._steps: list[Step] = []
        for layer in planner.layers:
            self._add(layer)

    def plan(self) -> Plan:
        planner, layouts = self._planner, self._layouts
        given = [name for name, node in planner.nodes.items() if not isinstance(node, Layer)]
        permanent = {name: layouts[name] for name in (*given, *(step.output for step in self._setup))}
        spans = lifetimes(self._steps, self._owners, planner.outputs)
        passing = {name: layouts[name] for name in spans if name not in permanent}
        prepared = {name for name, layout in passing.items() if layout.is_padded}
        buffers, numbers = assign_buffers(permanent, passing, spans, prepared)
        places = {name: Place(numbers[owner], layouts[name], owner) for name, owner in self._owners.items()}
        return Plan(planner.nodes, planner.outputs, buffers, places, tuple(self._setup), tuple(self._steps))

    def _add(self, layer: Layer) -> None:
        name, choice = layer.name, self._planner.verdict(layer, self._placement)
        if isinstance(choice, Choice):
            inputs = {
                role: self._as_wanted(name, source, choice.problem.inputs[role])
                for role, source in layer.sources.items()
            }
            self._steps.append(Step(name, Action.KERNEL, inputs, name, choice))
        elif name in self._placement.in_place:
            for role, box in strays(layer, self._placement).items():
                slot = box_layout(self._layouts[name], box.corner, layer.problem.inputs[role].shape)
                self._steps.append(self._reorder(name, layer.sources[role], slot, self._owners[name]))
            self._steps.append(Step(name, Action.IN_PLACE, layer.sources, name))
        else:
            self._steps.append(Step(name, Action.STAND_IN, layer.sources, name))

    def _as_wanted(self, layer: str, source: str, wanted: Layout) -> str:
        """The tensor that holds `source` in a layout. All who want the same one share a copy."""
        if self._layouts[source] == wanted:
            return source
        if (source, wanted) not in self._copies:
            step = self._reorder(layer, source, wanted)
            (self._setup if isinstance(self._planner.nodes[source], Constant) else self._steps).append(step)
            self._copies[source, wanted] = step.output
        return self._copies[source, wanted]

    def _reorder(self, layer: str, source: str, layout: Layout, owner: str | None = None) -> Step:
        copy = source
        while copy in self._layouts:
            copy += "'"
        self._layouts[copy], self._owners[copy] = layout, owner or copy
        choice = self._planner.select(layer, Problem(Reorder(), {"input": self._layouts[source]}, layout))
        return Step(layer, Action.REORDER, {"input": source}, copy, choice)
