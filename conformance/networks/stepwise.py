"""Run a plan a step at a time on dirty buffers with guards, and hold each step against the reference.

What a layer should give comes from the graph, never from the plan, so the plan is under test too.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, Allocation, random_bytes
from clref.conformance.core.case import BuiltIn, Case, Compiled, Execution, Mishap
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.built_in import case_on, cut_short
from clref.conformance.executors.emulated_device import open_backend_device
from clref.conformance.executors.panel import run_case
from clref.conformance.executors.routes import UNSEEN_GUARDS, Wanted
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.layouts.arithmetic import FLOAT64, Arithmetic
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, LaunchError
from clref.layouts.launch.observation import ObservedFault
from clref.layouts.network import Constant, Layer
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build
from clref.opencl_backend.networks.plan import Action, Plan, Step
from clref.opencl_backend.networks.running import Machine
from clref.opencl_backend.runtime.device import Device
from clref.reference.ops import evaluate


def run_network_case(
    case: NetworkCase,
    device: Wanted = None,
    plan: Plan | None = None,
    on_step: Callable[[int], None] = lambda index: None,
) -> NetworkReport:
    """Compare the layers of a case of `strategies.networks`. `on_step` is called before each step runs."""
    device = open_backend_device(device)
    plan = plan or case.plan(device.description)
    try:
        return _compare_layers(case, device, plan, on_step)
    except ObservedFault as fault:
        # No step has it, so it is in a kernel that fills a buffer, or that loads or fetches a tensor.
        return NetworkReport(case, str(device), plan, mishap=Mishap.of(fault))


def _compare_layers(
    case: NetworkCase, device: Device, plan: Plan, on_step: Callable[[int], None]
) -> NetworkReport:
    walk, report = _Walk(case, plan, device), NetworkReport(case, str(device), plan)
    steps = in_layer_order(plan)
    for index, step in enumerate(steps):
        on_step(index)
        detail = walk.stand_in(step) if step.action is Action.STAND_IN else walk.take(step)
        if not detail.passed:
            return walk.explained(
                dataclasses.replace(report, step=step, detail=detail, mishap=detail.execution.mishap)
            )
        if step.action is not Action.REORDER:
            report.agreed.append(step.layer)
    on_step(len(steps))
    if not walk.outputs_hold(report, "at the end of the run"):
        return report
    if not case.stand_ins:
        # Now as a user runs it: with no pause between steps, on what the last run left in the buffers.
        walk.machine.run(case.inputs)
        if not walk.outputs_hold(report, "after a second run"):
            return report
    if not device.traits.sees_guards:
        report.notes.append(f"not checked: {UNSEEN_GUARDS}")
    report.doubts = [
        f"{name} should give only NaNs, or values for which zeros would have passed too; "
        "use other inputs, or a smaller tolerance"
        for name, each in walk.stood_in.items()
        if _proves_nothing(each.case)
    ]
    report.outputs = {name: walk.values[name] for name in plan.outputs}
    return report


def _proves_nothing(case: Case) -> bool:
    """Almost any kernel turns a NaN into a NaN, so those count as little as zeros do."""
    expected = case.expected["output"].copy()
    with np.errstate(invalid="ignore"):
        expected[np.isnan(expected)] = 0
    return not case.tolerances["output"].rejects_zeros(expected)


def in_layer_order(plan: Plan) -> list[Step]:
    """The steps, with each reorder of a constant moved to the layer that asked for it."""
    order = {name: index for index, name in enumerate(plan.nodes)}
    return sorted((*plan.setup, *plan.steps), key=lambda step: order[step.layer])


class _Walk:
    def __init__(self, case: NetworkCase, plan: Plan, device: Device) -> None:
        self._case, self._plan, self._device = case, plan, device
        self._random = np.random.default_rng(case.seed)
        self._allocations: dict[int, Any] = {}
        self.stood_in: dict[str, Report] = {}
        self.machine = Machine(plan, device, case.specialised, self._allocate)
        constants = {name: node.array for name, node in plan.nodes.items() if isinstance(node, Constant)}
        self.values = {**constants, **case.inputs}
        """What each tensor should hold."""
        for name, value in self.values.items():
            self.machine.load(name, value)

    def take(self, step: Step) -> Report:
        """Run a step. Its output must be the reference's, and its inputs what their own steps wrote."""
        self.values[step.output] = self._reference(step)
        if step.action is Action.IN_PLACE:
            report = self.look_at(step)
        else:
            report = judge(self._case_of(step), lambda case: self._execute(step))
        if report.passed:
            # The engines may make different NaNs, whose bits a later move must keep.
            self.values[step.output] = report.execution.after["output"].data
        return report

    def stand_in(self, step: Step) -> Report:
        """Run a user's kernel in a worker. Later layers go on from its result, within its own tolerance."""
        stand_in, expected = self._case.stand_ins[step.layer], self._reference(step)
        report = self.stood_in[step.layer] = stand_in.run(
            self.values, expected, self._reference(step, FLOAT64), self.stood_in, self._device, self._random
        )
        if report.passed:
            self.values[step.output] = report.execution.after["output"].data
            self.machine.load(step.output, self.values[step.output])
        return report

    def look_at(self, step: Step) -> Report:
        """Whether a step's output holds the right values now."""
        case, held = self._case_of(step), self._read(step.output)
        # Nothing was meant to write here, so a difference is "wrong" and not "never written".
        case = dataclasses.replace(case, before={**case.before, "output": self._holding(step.output)})
        return judge(case, lambda case: Execution(str(self._device), {"output": held}))

    def outputs_hold(self, report: NetworkReport, moment: str) -> bool:
        """Whether the network's outputs are still right. If not, the report is changed to say so."""
        for step in self._plan.steps:
            if step.output in self._plan.outputs and not (detail := self.look_at(step)):
                report.agreed.remove(step.layer)
                report.step, report.detail = step, detail
                report.notes.append(f"{step.layer} was right when it was written, and is wrong {moment}")
                return False
        return True

    def explained(self, report: NetworkReport) -> NetworkReport:
        """Tell a fault of the kernel from one of the plan, by running the kernel on its own."""
        assert report.step and report.detail is not None
        if report.step.action is Action.STAND_IN:
            report.alone = report.detail
            if reason := report.detail.unmeasured:
                report.notes.append(f"no allowance for the kernel's rounding could be measured: {reason}")
        elif choice := report.step.choice:
            case = report.detail.case
            marked = Allocation.marked(case.problem.output, GUARD_BYTES, self._random).with_zero_lanes()
            alone = run_case(
                dataclasses.replace(case, before={**case.before, "output": marked}), self._device, choice
            )
            if alone.symptom == report.symptom:
                report.alone = alone
                report.notes.append("the kernel fails on its own too, so the saved case holds only this step")
            else:
                report.notes.append(
                    "the kernel is right on its own, so look at the plan and the steps before"
                )
        return report

    def _reference(self, step: Step, arithmetic: Arithmetic | None = None) -> Array:
        arithmetic = step.choice.arithmetic if step.choice else arithmetic
        if step.action is Action.REORDER:
            problem, sources = self._problem(step), step.inputs
        else:
            layer = self._plan.nodes[step.layer]
            assert isinstance(layer, Layer)
            problem, sources = layer.problem, layer.sources
        return evaluate(problem, {role: self.values[name] for role, name in sources.items()}, arithmetic)

    def _execute(self, step: Step) -> Execution:
        compiled = Compiled()
        try:
            compiled = Compiled(self.machine.executable(step).launches[0].source)
            self.machine.execute(step)
            after = {role: self._read(name) for role, name in {**step.inputs, "output": step.output}.items()}
        except (BuildError, LaunchError) as error:
            return cut_short(self._device, error, compiled)
        return Execution(str(self._device), after, compiled=compiled)

    def _case_of(self, step: Step) -> Case:
        """With the inputs as they ought to be, and with the output's data as it is."""
        choice, before = step.choice, {}
        for place, (role, name) in enumerate(step.inputs.items()):
            before[role] = self._holding(
                name, place == 0 and bool(choice and choice.kernel.key.stored_padding)
            )
        before["output"] = self._holding(step.output, values=self._read(step.output).data)
        kernel, build = (choice.kernel.name, self.machine.build(step)) if choice else (None, Build())
        return case_on(BuiltIn(self._problem(step), kernel, build), before, self.values[step.output])

    def _holding(self, name: str, relies_on_padding: bool = False, values: Array | None = None) -> Allocation:
        """A tensor's allocation with its right values, and its fill value wherever that is promised."""
        node = self._plan.nodes.get(name)
        is_filled = relies_on_padding or bool(node and node.layout.is_padded)
        return self._read(name).with_data(self.values[name] if values is None else values, is_filled)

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
        self._allocations[number], inner = self._device.guarded(garbage, GUARD_BYTES)
        return inner

    def _read(self, name: str) -> Allocation:
        """A tensor's buffer between guards. In a buffer that is too large, the spare end is the guard."""
        number, layout, _ = self._plan.places[name]
        raw = self._device.read(self._allocations[number])
        return Allocation(layout, GUARD_BYTES, raw[: layout.size_bytes + 2 * GUARD_BYTES])
