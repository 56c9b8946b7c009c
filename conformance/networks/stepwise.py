"""Run a plan a step at a time on dirty buffers with guards, and hold each step against the reference.

What a layer should give comes from the graph, never from the plan, so the plan is under test too.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, edited, inner, marked_output, with_data
from clref.conformance.core.case import Case, Report, run_case
from clref.conformance.core.comparison import compare_all
from clref.conformance.generation.values import random_bytes
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, LaunchError
from clref.layouts.layout import Layout, Region
from clref.layouts.network import Constant, Layer
from clref.layouts.problem import Problem
from clref.opencl_backend.networks.plan import Action, Plan, Step
from clref.opencl_backend.networks.running import Machine
from clref.opencl_backend.runtime.device import Device, open_device
from clref.reference.ops import evaluate
from clref.reference.packing import to_slots, unpack, write_padded

if TYPE_CHECKING:
    from clref.conformance.networks.stand_ins import StandInReport


def run_network_case(
    case: NetworkCase,
    device: Device | str | int | None = None,
    plan: Plan | None = None,
    on_step: Callable[[int], None] = lambda index: None,
) -> NetworkReport:
    """Compare every layer, up to the first that differs. `on_step` hears of each step before it runs."""
    device = open_device(device)
    plan = plan or case.plan(device.description)
    walk, report = _Walk(case, plan, device), NetworkReport(case, str(device), plan)
    steps = in_layer_order(plan)
    for index, step in enumerate(steps):
        on_step(index)
        detail = walk.stand_in(step) if step.action is Action.STAND_IN else walk.take(step)
        if not detail.passed:
            return walk.explained(dataclasses.replace(report, step=step, detail=detail, error=detail.error))
        report.agreed += [step.layer] * (step.action is not Action.REORDER)
    on_step(len(steps))
    # Now as a user runs it: with no pause between steps, on what the last run left in the buffers.
    for moment in ("at the end of the run", "after a second run")[: 1 if case.stand_ins else 2]:
        if moment == "after a second run":
            walk.machine.run(case.inputs)
        for step in (step for step in plan.steps if step.output in plan.outputs):
            if not (detail := walk.look_at(step)).passed:
                report.agreed.remove(step.layer)
                notes = [f"{step.layer} was right when it was written, and is wrong {moment}"]
                return dataclasses.replace(report, step=step, detail=detail, notes=notes)
    report.doubts = [
        f"an output of zeros would have passed for {name} too; use other inputs, or a smaller ulp"
        for name, each in walk.stood_in.items()
        if not each.is_telling
    ]
    report.outputs = {name: walk.values[name] for name in plan.outputs}
    return report


def in_layer_order(plan: Plan) -> list[Step]:
    """The steps, with each reorder of a constant moved to the layer that asked for it."""
    order = {name: index for index, name in enumerate(plan.nodes)}
    return sorted((*plan.setup, *plan.steps), key=lambda step: order[step.layer])


class _Walk:
    def __init__(self, case: NetworkCase, plan: Plan, device: Device) -> None:
        self._case, self._plan, self._device = case, plan, device
        self._random = np.random.default_rng(case.seed)
        self._allocations: dict[int, Any] = {}
        self.stood_in: dict[str, StandInReport] = {}
        self.machine = Machine(plan, device, case.specialised, self._allocate)
        constants = {name: node.array for name, node in plan.nodes.items() if isinstance(node, Constant)}
        self.values = {**constants, **case.inputs}
        """What each tensor should hold."""
        for name, value in self.values.items():
            self.machine.load(name, value)

    def take(self, step: Step) -> Report:
        """Run a step. Its output must be the reference's, and its inputs what their own steps wrote."""
        self.values[step.output] = self._reference(step)
        report = self.look_at(step) if step.action is Action.IN_PLACE else self._run(step)
        layout = self._plan.places[step.output].layout
        if report.passed:
            # The engines may make different NaNs, whose bits a later move must keep.
            self.values[step.output] = unpack(inner(report.actual["output"]), layout)
        return report

    def stand_in(self, step: Step) -> "StandInReport":
        """Run a user's kernel in a worker. Later layers go on from its result, within its own tolerance."""
        stand_in, expected = self._case.stand_ins[step.layer], self._reference(step)
        report = self.stood_in[step.layer] = stand_in.run(
            self.values, expected, self.stood_in, self._device, self._random
        )
        if report.passed:
            self.values[step.output] = report.run.data
            self.machine.load(step.output, report.run.data)
        return report

    def look_at(self, step: Step) -> Report:
        """Whether a step's output holds the right values now."""
        report = self._expectation(step)
        held = report.case.allocations
        # Nothing was meant to write here, so a difference is "wrong" and not "never written".
        report.case = dataclasses.replace(report.case, allocations={**held, "output": report.expected})
        return self._judged(report, {"output": held["output"]})

    def explained(self, report: NetworkReport) -> NetworkReport:
        """Tell a fault of the kernel from one of the plan, by running the kernel on its own."""
        assert report.step and report.detail is not None
        if not isinstance(report.detail, Report):
            report.alone = report.detail
        elif choice := report.step.choice:
            case = report.detail.case
            allocations = {**case.allocations, "output": marked_output(self._random, case.problem.output)}
            alone = run_case(dataclasses.replace(case, allocations=allocations), self._device, choice)
            if alone.symptom == report.symptom:
                report.alone = alone
                report.notes.append("the kernel fails on its own too, so the saved case holds only this step")
            else:
                report.notes.append(
                    "the kernel is right on its own, so look at the plan and the steps before"
                )
        return report

    def _reference(self, step: Step) -> Array:
        arithmetic = step.choice.arithmetic if step.choice else None
        if step.action is Action.REORDER:
            problem, sources = self._problem(step), step.inputs
        else:
            layer = self._plan.nodes[step.layer]
            assert isinstance(layer, Layer)
            problem, sources = layer.problem, layer.sources
        return evaluate(problem, {role: self.values[name] for role, name in sources.items()}, arithmetic)

    def _run(self, step: Step) -> Report:
        report = self._expectation(step)
        try:
            report.source = self.machine.executable(step).launches[0].source
            self.machine.execute(step)
            actual = {role: self._read(name) for role, name in _tensors(step).items()}
        except (BuildError, LaunchError) as error:
            report.error = (
                f"{'does not compile' if isinstance(error, BuildError) else 'cannot launch'}: {error}"
            )
            return report
        return self._judged(report, actual)

    def _expectation(self, step: Step) -> Report:
        """A report whose case has the inputs as they ought to be, and the output as it is."""
        problem, held = self._problem(step), {role: self._read(name) for role, name in _tensors(step).items()}
        relies_on_padding = (
            list(step.inputs)[:1] if step.choice and step.choice.kernel.key.stored_padding else []
        )
        proper = {
            role: self._holding(name, held[role], role in relies_on_padding)
            for role, name in _tensors(step).items()
        }
        case = Case(problem, {**proper, "output": held["output"]})
        if step.choice:
            case = dataclasses.replace(case, kernel=step.choice.kernel.name, build=self.machine.build(step))
        return Report(case, str(self._device), proper["output"])

    def _holding(self, name: str, allocation: Array, relies_on_padding: bool) -> Array:
        """An allocation with a tensor's right values, and its fill value wherever that is promised."""
        layout, node = self._plan.places[name].layout, self._plan.nodes.get(name)
        if relies_on_padding or (node and node.layout.is_padded):
            fill = layout.dtype.unsigned.type(layout.fill_bits)
            allocation = edited(allocation, layout, lambda slots: write_padded(slots, fill, layout))
        return with_data(allocation, self.values[name], layout)

    def _judged(self, report: Report, actual: Mapping[str, Array]) -> Report:
        problem, before = report.case.problem, report.case.allocations
        report.actual = actual
        report.expected = _with_zeroed_lanes(report.expected, actual["output"], problem.output)
        exact_nan = problem.op.moves_bits(problem.inputs, problem.output)
        report.findings = compare_all(
            problem.layouts, before, report.expected, actual, GUARD_BYTES, exact_nan
        )
        return report

    def _problem(self, step: Step) -> Problem[Any]:
        if step.choice:
            return step.choice.problem
        layer, places = self._plan.nodes[step.layer], self._plan.places
        assert isinstance(layer, Layer)
        inputs = {role: places[name].layout for role, name in step.inputs.items()}
        return Problem(layer.problem.op, inputs, places[step.output].layout)

    def _allocate(self, number: int) -> Any:
        size = self._plan.buffers[number].size_bytes
        total = size + 2 * GUARD_BYTES
        # All ones is a NaN, which a multiply by zero lets through.
        is_noise = self._random.random() < 0.5
        garbage = random_bytes(self._random, total) if is_noise else np.full(total, 0xFF, np.uint8)
        self._allocations[number] = self._device.allocate(total, garbage)
        return self._allocations[number].get_sub_region(GUARD_BYTES, size)

    def _read(self, name: str) -> Array:
        """A tensor's buffer between guards. In a buffer that is too large, the spare end is the guard."""
        number, layout, _ = self._plan.places[name]
        return self._device.read(self._allocations[number])[: layout.size_bytes + 2 * GUARD_BYTES]


def _tensors(step: Step) -> dict[str, str]:
    return {**step.inputs, "output": step.output}


def _with_zeroed_lanes(expected: Array, actual: Array, layout: Layout) -> Array:
    """A kernel may leave a spare lane as it found it, or write zero to it."""
    wanted, got = (to_slots(inner(each), layout) for each in (expected, actual))
    zeroed = np.flatnonzero((wanted != 0) & (got == 0))
    if not zeroed.size:
        return expected
    return edited(
        expected, layout, lambda slots: slots.put(zeroed[layout.regions_at(zeroed)[Region.LANE]], 0)
    )
