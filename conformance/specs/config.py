"""From choices, such as F = 17, to a configuration: layouts, macros, arguments and launch sizes."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np

from clref.conformance.core.python_loader import UserFunction
from clref.conformance.specs.defines import macro_text
from clref.conformance.specs.spec import LaunchSpec, Spec, formulas
from clref.layouts.cldnn import macros
from clref.layouts.errors import InputError, unknown
from clref.layouts.formulas.formula import Formula
from clref.layouts.launch.program import SCALARS, Argument, KernelProgram, Launch
from clref.layouts.layout import Layout
from clref.layouts.problem import Op, Problem, ordered_inputs

Choices: TypeAlias = Mapping[str, Any]
"""Sizes by name; "ROLE.dtype", "ROLE.format", "ROLE.lower.AXIS" and "ROLE.upper.AXIS"; and the schedule."""
BACKWARDS, SUB_GROUP_SIZE = "schedule.backwards", "schedule.sub_group_size"


class Obstacle(Enum):
    ASSUME = auto()
    TOO_LARGE = auto()
    OTHER = auto()


class Unfit(InputError):
    """The choices make no configuration, though others may."""

    def __init__(self, message: str, obstacle: Obstacle = Obstacle.OTHER) -> None:
        super().__init__(message)
        self.obstacle = obstacle


@dataclass(frozen=True, eq=False)
class Config:
    """All of a case but its bytes. It is built once, and run on many values."""

    sizes: Mapping[str, int]
    choices: Choices
    layouts: Mapping[str, Layout]
    program: KernelProgram | UserFunction
    params: Mapping[str, Any]
    problem: Problem[Any] | None = None
    is_far: bool = False
    """Whether a size lies beyond its usual range. Such a case is left out if nothing can run it."""

    @property
    def slots(self) -> int:
        return max(layout.size_slots for layout in self.layouts.values())

    @property
    def launch(self) -> Launch | None:
        """The last launch, or None for a Python callable."""
        return self.program.launches[-1] if isinstance(self.program, KernelProgram) else None

    @functools.cached_property
    def key(self) -> str:
        return repr(sorted(self.choices.items()))

    @property
    def identity(self) -> str:
        """All that tells it from another, on one line."""
        return " ".join(f"{name}={value}" for name, value in self.choices.items() if value)

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.sizes.items())


def make_config(spec: Spec, sizes: Mapping[str, int], choices: Choices) -> Config:
    if spec.assume and spec.assume.names <= sizes.keys():
        _require_assumption(spec, sizes)
    try:
        op, params = _op(spec, sizes), _params(spec, sizes)
        layouts = {role: _layout(spec, role, choices) for role in spec.inputs}
        inputs = ordered_inputs(op, op_inputs(op, layouts)) if op else {}
        for role in spec.outputs:
            shape = op.output_shape(inputs) if op and not spec.tensors[role].shape else None
            layouts[role] = _layout(spec, role, choices, shape)
        problem = Problem(op, inputs, layouts[spec.outputs[0]]) if op else None
    except InputError as error:
        raise Unfit(str(error)) from None
    return Config(sizes, choices, layouts, make_program(spec, layouts, choices), params, problem)


def config_for(spec: Spec, layouts: Mapping[str, Layout], choices: Choices) -> Config:
    """For layouts that are given. All `choices` count as sizes, since a formula cannot name the others."""
    op, inputs = _op(spec, choices), {role: layouts[role] for role in spec.inputs}
    problem = Problem(op, ordered_inputs(op, op_inputs(op, inputs)), layouts[spec.outputs[0]]) if op else None
    return Config(
        choices, choices, layouts, make_program(spec, layouts, choices), _params(spec, choices), problem
    )


def _require_assumption(spec: Spec, values: Mapping[str, int]) -> None:
    if spec.assume and not spec.assume.evaluate(values):
        raise Unfit(f"assume = {spec.assume} does not hold", Obstacle.ASSUME)


def op_inputs(op: Op, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """By the op's own roles: input0, input1 and so on take, in order, those that no table names."""
    numbered = [role for role in tensors if role.startswith("input")]
    free = [role for role in op.role_names(len(tensors)) if role not in tensors or role in numbered]
    if len(numbered) > len(free):
        raise InputError(f"{op.name} takes the inputs {', '.join(op.role_names(len(tensors)))}, and no more")
    names = dict(zip(numbered, free, strict=False))
    return {names.get(role, role): value for role, value in tensors.items()}


def make_program(spec: Spec, layouts: Mapping[str, Layout], choices: Choices) -> KernelProgram | UserFunction:
    op = _op(spec, choices)
    tensor_macros = macros.tensor_macros(layouts)
    values = {name: value for name, value in tensor_macros.items() if isinstance(value, int)}
    values |= dict.fromkeys("BFZYX", 1) | dict(choices)
    defines = {}
    for name, given in spec.defines.items():
        value = given if spec.is_custom_layer else _evaluated(given, values)
        if isinstance(value, int):
            values[name] = int(value)
        # A plain number keeps its suffix, and a formula that names only itself stays C.
        defines[name] = given if isinstance(given, str) and given.isalnum() and given[0].isdigit() else value
    _require_assumption(spec, values)
    if isinstance(spec.kernel, UserFunction):
        return spec.kernel
    launches = tuple(_launch(each, values) for each in spec.launches)
    text = macro_text(spec, layouts, launches, defines, op)
    return KernelProgram(
        spec.kernel, text, launches, bool(choices.get(BACKWARDS)), choices.get(SUB_GROUP_SIZE, 0)
    )


def _launch(launch: LaunchSpec, values: Mapping[str, int]) -> Launch:
    return Launch(
        launch.entry,
        tuple(Argument(kind, _argument(kind, given, values)) for kind, given in launch.arguments),
        tuple(_at_least(0, each, values) for each in launch.global_size),
        tuple(_at_least(1, each, values) for each in launch.local_size) or None,
    )


def shape_formulas(spec: Spec, role: str, format: Any) -> tuple[Formula, ...]:
    fixed = dict(format.fixed)
    return spec.tensors[role].shape or parsed(
        ",".join(str(fixed.get(axis, axis.upper())) for axis in format.axes)
    )


def sizes_of(spec: Spec, layouts: Mapping[str, Layout]) -> dict[str, int]:
    """The sizes that give these layouts, as far as a shape names them on their own."""
    if layouts.keys() != spec.tensors.keys():
        raise InputError(f"the kernel has the tensors {', '.join(spec.tensors)}, not {', '.join(layouts)}")
    sizes = {name: low for name, (low, high) in spec.sizes.items() if low == high}
    for role in reversed(list(spec.tensors)):
        layout = layouts[role]
        for formula, extent in zip(shape_formulas(spec, role, layout.format), layout.shape, strict=False):
            if formula.text in formula.names:
                sizes[formula.text] = extent
    return sizes


def _params(spec: Spec, choices: Choices) -> dict[str, Any]:
    return {name: _evaluated(value, choices) for name, value in spec.params.items()}


def _op(spec: Spec, choices: Choices) -> Op | None:
    return spec.expect.from_params(_params(spec, choices)) if isinstance(spec.expect, type) else None


def _layout(spec: Spec, role: str, choices: Choices, shape: tuple[int, ...] | None = None) -> Layout:
    def owner(key: str) -> str:
        found = role
        while (other := getattr(spec.tensors[found], key)) in list(spec.tensors):
            found = other
        return found

    name = choices[f"{owner('formats')}.format"]
    format = next(each for each in spec.formats(role) if each.name == name)
    shape = shape or tuple(each.evaluate(choices) for each in shape_formulas(spec, role, format))
    lower, upper = (
        {axis: choices.get(f"{owner('pad')}.{side}.{axis}", 0) for axis in format.axes if not format.image}
        for side in ("lower", "upper")
    )
    shape += (1,) * (len(format.axes) - len(shape))
    return Layout(
        choices[f"{owner('dtypes')}.dtype"], format, shape, lower, upper, spec.tensors[role].fill or 0
    )


@functools.lru_cache(256)
def parsed(text: str) -> tuple[Formula, ...]:
    with contextlib.suppress(InputError):
        return formulas(text, "")
    return ()


def _evaluated(given: Any, values: Mapping[str, int]) -> Any:
    """A text that is a formula over known names becomes its value; all else stays."""
    if isinstance(given, Mapping):
        return {key: _evaluated(each, values) for key, each in given.items()}
    if isinstance(given, list | tuple):
        return [_evaluated(each, values) for each in given]
    if isinstance(given, str) and len(found := parsed(given)) == 1 and found[0].names <= values.keys():
        return found[0].evaluate(values)
    return given


def _at_least(least: int, formula: Formula, values: Mapping[str, int]) -> int:
    if name := min(formula.names - values.keys(), default=None):
        known = [each for each in values if each.isidentifier() and (len(name) > 2 or len(each) <= 2)]
        raise InputError(f"in the formula {formula}: {unknown('name', name, known)}")
    if (value := int(formula.evaluate(values))) < least:
        given = ", ".join(f"{name}={values[name]}" for name in sorted(formula.names))
        raise InputError(f"the formula {formula} gives {value} for {given}; it must be {least} or more")
    return value


def _argument(kind: str, given: Any, values: Mapping[str, int]) -> Any:
    if not isinstance(given, Formula):
        return given
    if kind not in SCALARS:
        return _at_least(1, given, values)
    value = _at_least(-(2**63), given, values)
    if SCALARS[kind].startswith("f"):
        if "/" in given.text:
            raise InputError(f"the {kind} argument {given} would divide whole numbers; divide in the kernel")
        return repr(float(value))
    if not np.iinfo(SCALARS[kind]).min <= value <= np.iinfo(SCALARS[kind]).max:
        raise Unfit(f"the argument {given} is {value}, which does not fit the type {kind}")
    return value
