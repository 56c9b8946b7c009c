"""A kernel that a spec of `clref verify` describes, in the place of one layer's."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, inner
from clref.conformance.core.archive import Archive
from clref.conformance.core.comparison import Finding
from clref.conformance.core.summary import Failure
from clref.conformance.specs.config import Case, make_launch, op_inputs, sizes_of
from clref.conformance.specs.expectation import Rules, distance
from clref.conformance.specs.runs import Outcome, Run, run_once
from clref.conformance.specs.samples import Sample
from clref.conformance.specs.spec import Spec, UserFunction
from clref.conformance.verify import buffers, report, saved
from clref.conformance.verify.once import run_kernel
from clref.conformance.verify.runner import read_spec
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError, quote
from clref.layouts.layout import Layout
from clref.layouts.network import Constant, Layer, Network
from clref.layouts.ops.reorder import folded
from clref.opencl_backend.runtime.device import Device
from clref.reference.packing import to_slots

_ROUNDING_ULP = 1024


@dataclass(frozen=True)
class StandIn:
    spec: Spec
    case: Case
    sources: Mapping[str, str]
    """By the spec's roles, the node that the kernel reads."""

    def run(
        self,
        values: Mapping[str, Array],
        expected: Array,
        earlier: Mapping[str, "StandInReport"],
        device: Device,
        random: np.random.Generator,
    ) -> "StandInReport":
        """The kernel meets its inputs amid NaNs, wherever its spec does not rely on something else."""
        spec, layouts = self.spec, self.case.layouts
        inputs = {role: values[name].reshape(layouts[role].shape) for role, name in self.sources.items()}
        before = {
            "output": buffers.prefills(random, layouts["output"], spec.tensors["output"], GUARD_BYTES)[0]
        }
        for role, name in self.sources.items():
            before[role] = buffers.input_allocation(
                random, inputs[role], layouts[role], spec.tensors[role], GUARD_BYTES, "NaN"
            )
            if name in earlier:
                before[role] = earlier[name].with_its_lanes(before[role])

        def execute(given: Mapping[str, Array]) -> dict[str, Array]:
            output = given["output"].copy()
            inner(output)[:] = run_kernel(
                spec, layouts, {r: inner(raw) for r, raw in given.items()}, device.index
            )
            return {**given, "output": output}

        sample = Sample("the network's", inputs, expected)
        return StandInReport(
            self, str(device), run_once(execute, Rules.of(spec), layouts, GUARD_BYTES, before, sample, "NaN")
        )


@dataclass(frozen=True)
class StandInReport:
    stand_in: StandIn
    device: str
    run: Run

    @property
    def passed(self) -> bool:
        return not self.run.failed

    @property
    def error(self) -> str:
        return str(self.run.mishap or "")

    @property
    def findings(self) -> list[Finding]:
        return self.run.findings

    @property
    def is_telling(self) -> bool:
        """Whether an output of zeros would have failed."""
        expected = self.run.sample.expected
        assert expected is not None
        return not Rules.of(self.stand_in.spec).accepts(expected, np.zeros_like(expected)).all()

    @property
    def replay_options(self) -> tuple[str, ...]:
        """A saved case holds OpenCL source, but never Python."""
        spec = self.stand_in.spec
        if not isinstance(spec.kernel, UserFunction):
            return ()
        return ("--spec", spec.origin["spec"]) if "spec" in spec.origin else ("--offline",)

    def with_its_lanes(self, allocation: Array) -> Array:
        """A reader's input, with what this kernel wrote to the spare lanes of its output."""
        layout = self.run.layouts["output"]
        lanes = buffers.geometry(layout, GUARD_BYTES).regions[buffers.LANES]
        before, after, held = (
            to_slots(raw, layout)[lanes]
            for raw in (self.run.before["output"], self.run.actual["output"], allocation)
        )
        return buffers.with_region(
            allocation, layout, GUARD_BYTES, buffers.LANES, np.where(before != after, after, held)
        )

    def archive(self) -> Archive:
        failure = Failure(str(self), details={**report.cause_details([]), "condition": None})
        return saved.to_archive(
            self.stand_in.spec, Outcome(self.stand_in.case, [self.run]), None, failure, self.device
        )

    def __str__(self) -> str:
        lines = [
            f"{self.stand_in.spec.name}: {self.stand_in.case}",
            *report.describe_case(self.stand_in.case),
        ]
        lines += [f"  device: {self.device}", *report.describe_run(self.run)]
        expected = self.run.sample.expected
        if self.findings and expected is not None and expected.dtype.kind == "f":
            furthest = distance(expected, self.run.data).max()
            if self.stand_in.spec.ulp < furthest <= _ROUNDING_ULP:
                lines.append(
                    f"no value is off by over {furthest} ULP; if it may round differently, raise its ulp"
                )
        return "\n".join(lines)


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
    sizes = sizes_of(spec, layouts)
    return StandIn(spec, Case(sizes, layouts, make_launch(spec, layouts, sizes), spec.params), sources)


def _broken_rule(spec: Spec, role: str, layout: Layout) -> str | None:
    def setting(key: str) -> Any:
        value = role
        while value in list(spec.tensors):
            value = getattr(spec.tensors[value], key)
        return value

    for key, held in (("dtypes", layout.dtype), ("formats", layout.format)):
        if held not in setting(key):
            return " or ".join(map(str, setting(key)))
    for axis in (axis for axis in layout.axes if any(layout.padding(axis)) and axis not in setting("pad")):
        return f"no padding on {axis}"
    fill = spec.tensors[role].fill
    if fill is not None and layout.is_padded and layout != layout.replace(fill=fill):
        return f"the fill value {fill}"
    return None
