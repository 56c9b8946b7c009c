"""A kernel that a spec of `clref verify` describes, in the place of one layer's."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core.allocation import Allocation, Garbage, Zone
from clref.conformance.core.report import Report
from clref.conformance.core.tolerance import Measure
from clref.conformance.executors.panel import run_case
from clref.conformance.specs.cases import make_case, starting_buffers
from clref.conformance.specs.config import SUB_GROUP_SIZE, Config, assemble, op_inputs, sizes_of
from clref.conformance.specs.custom_layer import read_spec
from clref.conformance.specs.names import parsed
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.two_truths import Expectation
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.network import Constant, Layer, Network
from clref.layouts.ops.reorder import folded
from clref.opencl_backend.runtime.device import Device
from clref.reference.conversion import convert


@dataclass(frozen=True)
class StandIn:
    spec: Spec
    config: Config
    sources: Mapping[str, str]
    """By the spec's roles, the node that the kernel reads."""

    def run(
        self,
        values: Mapping[str, Array],
        expected: Array,
        precise: Array,
        earlier: Mapping[str, Report],
        device: Device,
        random: np.random.Generator,
    ) -> Report:
        """The kernel meets its inputs amid NaNs, wherever its spec does not rely on something else.

        `expected` is the reference's result, and `precise` is its result when it works in float64.
        """
        spec, config = self.spec, self.config
        inputs = {
            role: values[name].reshape(config.layouts[role].shape) for role, name in self.sources.items()
        }
        outputs = starting_buffers(spec, config, random)[0]
        expectation = self._expectation(expected, precise)
        case = make_case(spec, config, inputs, expectation, Garbage.NAN, outputs, random)
        inherited = {
            role: _with_lanes_of(earlier[name], case.before[role])
            for role, name in self.sources.items()
            if name in earlier
        }
        return run_case(dataclasses.replace(case, before={**case.before, **inherited}), device)

    def _expectation(self, expected: Array, precise: Array) -> Expectation:
        """As `verify` judges real values: by the nearer answer, and with the kernel's rounding measured."""
        dtype = self.config.layouts["output"].dtype
        is_measured = not self.spec.stated("output", dtype).replaces_measuring
        second = np.ascontiguousarray(convert(precise, dtype)) if dtype.is_float else None
        tolerance = dataclasses.replace(
            self.spec.tolerances(self.config.layouts)["output"],
            second=second,
            measure=Measure.ROUNDING if is_measured else Measure.NOTHING,
        )
        return Expectation({"output": expected}, {"output": tolerance})


def _with_lanes_of(writer: Report, reader: Allocation) -> Allocation:
    """A reader's input, with what an earlier stand-in wrote to the spare lanes of that tensor."""
    before, after, held = (
        each.slots[each.places.zones[Zone.LANES]]
        for each in (writer.case.before["output"], writer.execution.after["output"], reader)
    )
    return reader.with_zone(Zone.LANES, np.where(before != after, after, held))


def fit_stand_in(network: Network, name: str, given: Path | str | Mapping[str, Any]) -> StandIn:
    """The stand-in for a layer, from a spec's file or its keys; an error if the spec rules the layer out."""
    layer = network.find_layer(name)
    try:
        if not isinstance(given, Path | str | Mapping):
            raise InputError(
                f"{quote(given)} is no spec; give its file or a dict, or put a class in kernels="
            )
        return _fitted(
            network, layer, read_spec(None, given) if isinstance(given, Mapping) else read_spec(given, {})
        )
    except InputError as error:
        raise InputError(f"the stand-in for {name}: {error}") from None


def _fitted(network: Network, layer: Layer, spec: Spec) -> StandIn:
    op = layer.problem.op
    if spec.expect is type(op):
        # So that macros such as the stride are the layer's.
        spec = dataclasses.replace(spec, params=op.params)
    if len(spec.outputs) > 1:
        raise InputError(f"it has the outputs {', '.join(spec.outputs)}, but a layer has only one")
    roles = op_inputs(op, {role: role for role in spec.inputs})
    if roles.keys() != layer.sources.keys():
        raise InputError(
            f"its inputs are {', '.join(spec.inputs)}, but the layer's are {', '.join(layer.sources)}"
        )
    sources, layouts = {ours: layer.sources[theirs] for theirs, ours in roles.items()}, {}
    for role in spec.tensors:
        node = network.nodes[sources.get(role, layer.name)]
        layout, formats = node.layout, spec.formats(role)
        if isinstance(node, Constant) and layout.format not in formats:
            layout = Layout(layout.dtype, formats[0], folded(layout, formats[0]))
        if rule := _broken_rule(spec, role, layout):
            raise InputError(
                f"its {role} takes {rule}, but {node.name} is {layout}; change the spec or the network"
            )
        layouts[role] = layout
    single = {name: values[0] for name, values in spec.listed.items() if len(values) == 1}
    sizes = single | sizes_of(spec, layouts)
    schedule = {SUB_GROUP_SIZE: spec.sub_group_sizes[0]} if spec.sub_group_sizes else {}
    _require_sizes_of_defines(spec, sizes)
    return StandIn(spec, assemble(spec, sizes, sizes | schedule, layouts), sources)


def _require_sizes_of_defines(spec: Spec, sizes: Mapping[str, int]) -> None:
    """A define with an unknown size would reach the compiler as text, and `#if` takes that for 0."""
    unknown = {*spec.sizes, *spec.listed} - {*sizes, *"BFZYX"}
    for name, value in spec.defines.items():
        if used := {size for formula in parsed(str(value)) for size in formula.names} & unknown:
            raise InputError(
                f"its define {name} uses the size {min(used)}, which the layer's shapes do not settle; "
                "give that size a single value in [sizes]"
            )


def _broken_rule(spec: Spec, role: str, layout: Layout) -> str | None:
    def setting(key: str) -> Any:
        value = role
        while value in list(spec.tensors):
            value = getattr(spec.tensors[value], key)
        return value

    for key, held in (("dtypes", layout.dtype), ("formats", layout.format)):
        if held not in setting(key):
            return " or ".join(map(str, setting(key)))
    if padded := [axis for axis in layout.axes if any(layout.padding(axis)) and axis not in setting("pad")]:
        return f"no padding on {padded[0]}"
    fill = spec.tensors[role].fill
    if fill is not None and layout.is_padded and layout != layout.replace(fill=fill):
        return f"the fill value {fill}"
    return None
