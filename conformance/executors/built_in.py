"""Cases of the selector's kernels, and their executor."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, Allocation, Garbage
from clref.conformance.core.case import BuiltIn, Case, Compiled, Execution, Mishap, bind
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.conformance.generation.ops import draw_inputs
from clref.conformance.generation.picker import Picker
from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, LaunchError
from clref.layouts.launch.observation import ObservedFault
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build, Executable
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.memory import Memory
from clref.opencl_backend.selection.selector import Choice
from clref.reference.ops import evaluate

_DIRT = (Garbage.NAN, Garbage.NOISE, Garbage.NAN, Garbage.NOISE, Garbage.LARGE, Garbage.LARGE_NEGATIVE)


def case_on(program: BuiltIn, before: Mapping[str, Allocation], expected: Array | None = None) -> Case:
    problem = program.problem
    exact_nan = problem.op.moves_bits(problem.inputs, problem.output)
    return Case(
        bind(problem.inputs, {"output": problem.output}),
        before,
        {} if expected is None else {"output": expected},
        {"output": Tolerance(lanes=Lanes.UNTOUCHED_OR_ZERO, exact_nan=exact_nan)},
        program,
    )


def built_in_case(
    problem: Problem[Any],
    arrays: Mapping[str, Array],
    seed: int = 0,
    kernel: str | None = None,
    build: Build = Build(),  # noqa: B008 (it is a tuple)
) -> Case:
    """Logical inputs with garbage around them, and an output that is marked."""
    random, before = np.random.default_rng(seed), {}
    for role, layout in problem.inputs.items():
        garbage = _DIRT[random.integers(len(_DIRT))]
        before[role] = Allocation.of_garbage(layout, GUARD_BYTES, garbage, random).with_data(arrays[role])
    before["output"] = Allocation.marked(problem.output, GUARD_BYTES, random).with_zero_lanes()
    return case_on(BuiltIn(problem, kernel, build), before)


def draw_case(problem: Problem[Any], pick: Picker, stream: int, kernel: str | None, build: Build) -> Case:
    """The problem with values. Cases of different `stream`s never share them."""
    return built_in_case(problem, *draw_inputs(problem, pick, stream), kernel, build)


def with_expectation(case: Case, choice: Choice) -> Case:
    """The case for the chosen kernel, with what the reference expects of that kernel."""
    problem, before, arrays = case.problem, dict(case.before), case.inputs
    if choice.kernel.key.stored_padding and choice.problem.input == problem.input:
        role = next(iter(problem.inputs))
        before[role] = before[role].with_data(arrays[role], fill=True)
    return dataclasses.replace(
        case,
        before=before,
        expected={"output": evaluate(problem, arrays, choice.arithmetic)},
        program=BuiltIn(problem, choice.kernel.name, case.build),
    )


@dataclass(frozen=True)
class BuiltInExecutor:
    """It runs in this process."""

    device: Device
    choice: Choice

    def __call__(self, case: Case) -> Execution:
        device, compiled = self.device, Compiled()
        try:
            executable = Executable(device, self.choice, case.build)
            compiled, wholes, memories = Compiled(executable.launches[0].source), {}, {}
            for name, each in case.before.items():
                wholes[name], inner = device.guarded(each.raw, each.guard_bytes)
                memories[name] = Memory(device, each.layout, inner)
                memories[name].written()
            executable.run({role: memories[role] for role in case.problem.inputs}, memories["output"])
            for memory in memories.values():
                memory.readable()
            after = {name: each.with_raw(device.read(wholes[name])) for name, each in case.before.items()}
        except (BuildError, LaunchError) as error:
            return cut_short(device, error, compiled)
        return Execution(str(device), after, compiled=compiled)


def cut_short(device: Device, error: BuildError | LaunchError, compiled: Compiled) -> Execution:
    if isinstance(error, ObservedFault):
        return Execution(str(device), observations=error.observations, compiled=compiled)
    return Execution(str(device), mishap=Mishap.of(error), compiled=compiled)
