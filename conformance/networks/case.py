"""A `NetworkCase` holds all that one run of a network depends on; comparing it gives a `NetworkReport`."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from clref.conformance.core.archive import Archive
from clref.conformance.core.case import Mishap, Symptom
from clref.conformance.core.comparison import Finding
from clref.conformance.core.report import Report
from clref.conformance.networks.stand_ins import StandIn
from clref.layouts.dtypes import Array, native_dtype, to_native
from clref.layouts.integers import whole
from clref.layouts.launch.observation import Observation
from clref.layouts.layout import Layout
from clref.layouts.network import Constant, Layer, Network, checked_inputs
from clref.layouts.ops import find_op
from clref.opencl_backend.networks.plan import Plan, Step
from clref.opencl_backend.networks.planner import plan_network
from clref.opencl_backend.runtime.description import DeviceDescription


@dataclass(frozen=True, eq=False)
class NetworkCase:
    network: Network
    inputs: Mapping[str, Array]
    kernels: Mapping[str, str] = field(default_factory=dict)
    """By layer, the kernel to force."""
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    """By layer. An archive leaves them out: one that fails is saved on its own."""
    deny: tuple[str, ...] = ()
    specialised: bool | None = None
    seed: int = 0
    """The seed of the garbage that the buffers start with."""

    def plan(self, device: DeviceDescription) -> Plan:
        return plan_network(
            self.network, device, kernels=self.kernels, deny=self.deny, stand_ins=tuple(self.stand_ins)
        )

    def archive(self) -> Archive:
        nodes, arrays = [], {}
        for index, (name, node) in enumerate(self.network.nodes.items()):
            entry: dict[str, Any] = {"name": name, "layout": str(node.layout)}
            if isinstance(node, Layer):
                entry.update(op=node.problem.op.name, params=node.problem.op.params, sources=node.sources)
            else:
                entry["is_input"] = name in self.inputs
                values = node.array if isinstance(node, Constant) else self.inputs[name]
                arrays[f"node_{index}"] = to_native(values)
            nodes.append(entry)
        options = {name: getattr(self, name) for name in ("kernels", "deny", "specialised", "seed")}
        return Archive(
            {"kind": "network", "nodes": nodes, "outputs": self.network.outputs, "options": options}, arrays
        )

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        network, inputs, saved = Network(), {}, archive.description
        for index, entry in enumerate(saved["nodes"]):
            name, layout = entry["name"], entry["layout"]
            if "op" in entry:
                op = find_op(entry["op"]).from_params(entry["params"])
                sources = {role: network.nodes[source] for role, source in entry["sources"].items()}
                network.add(op, sources, name=name, output=layout)
                continue
            values, dtype = archive.arrays[f"node_{index}"], Layout.parse(layout).dtype.numpy
            if values.dtype == native_dtype(dtype):
                values = values.astype(dtype)
            if entry["is_input"]:
                inputs[network.input(name, layout).name] = values
            else:
                network.constant(values, layout, name)
        network.output(*(network.nodes[name] for name in saved["outputs"]))
        checked_inputs(network.nodes, inputs)
        options = saved["options"]
        kernels, seed = dict(options["kernels"]), whole(options["seed"], "the seed", 0)
        return cls(network, inputs, kernels, {}, tuple(options["deny"]), options["specialised"], seed)

    def __repr__(self) -> str:
        return "\n".join([repr(self.network), *(f"{name} runs {k}" for name, k in self.kernels.items())])


@dataclass(eq=False, repr=False)
class NetworkReport:
    """The outcome of comparing a network. It is true only if the verdict is a pass."""

    case: NetworkCase
    device: str
    plan: Plan
    agreed: list[str] = field(default_factory=list)
    """The layers that were compared and found right."""
    step: Step | None = None
    """The first step that went wrong."""
    detail: Report | None = None
    """That step's buffers, and how they differ."""
    mishap: Mishap | None = None
    """Why that step gave no result at all."""
    alone: Report | None = None
    """The run of that step's kernel on its own, if that fails too."""
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Why agreement would prove nothing."""
    outputs: dict[str, Array] = field(default_factory=dict)
    """The network's outputs by name, if every layer agreed."""
    saved: Path | None = None
    """The file of the failing case, for `clref replay`."""
    replay_options: tuple[str, ...] = ()

    @property
    def layer(self) -> str | None:
        """The first layer that differs."""
        return self.step.layer if self.step else None

    @property
    def findings(self) -> list[Finding]:
        return [] if self.detail is None else self.detail.findings

    @property
    def observations(self) -> tuple[Observation, ...]:
        return () if self.detail is None else self.detail.observations

    @property
    def error(self) -> str:
        return str(self.mishap or "")

    @property
    def symptom(self) -> Symptom:
        if self.mishap:
            return self.mishap.symptom
        return Symptom.NONE if self.detail is None else self.detail.symptom

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        """It is inconclusive if no layer was compared, or if agreement would prove nothing."""
        return "fail" if self.symptom else "pass" if self.agreed and not self.doubts else "inconclusive"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def layouts(self) -> list[Layout]:
        return [node.layout for node in self.plan.nodes.values()]

    @property
    def coverage(self) -> dict[str, list[str]]:
        return {"network plan": self.plan.features}

    def archive(self) -> Archive:
        """The failing kernel alone where that shows the fault, and otherwise the whole network."""
        if self.alone is not None:
            return self.alone.archive()
        network = self.case.archive()
        step = Archive({}, {}) if self.detail is None else self.detail.archive()
        facts = {"layer": self.layer, "plan": str(self.plan), "device": self.device, "error": self.error}
        return Archive(
            {**step.description, **network.description, **facts}, {**step.arrays, **network.arrays}
        )

    def __repr__(self) -> str:
        count = sum(isinstance(node, Layer) for node in self.plan.nodes.values())
        if not self.symptom:
            agreement = f"{self.verdict}: {len(self.agreed)} of {count} layers agree on {self.device}"
            return "\n".join([agreement, *self.doubts, *self.notes])
        lines = []
        if self.step:
            lines.append(f"the first layer that differs is {self.layer}, in the step {self.step}")
        lines.append(f"device: {self.device}\n{self.error}" if self.detail is None else str(self.detail))
        lines += self.notes
        if self.alone is None:
            lines.append(str(self.plan))
        if self.saved:
            lines.append("replay: " + shlex.join(["clref", "replay", str(self.saved), *self.replay_options]))
        return "\n".join(lines)

    def __bool__(self) -> bool:
        """So that `assert compare_network(...)` cannot pass by accident."""
        return self.passed
