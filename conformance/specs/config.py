"""From choices, such as F = 17, to a configuration: layouts, macros, arguments and launch sizes."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from clref.conformance.core.case import write_sizes
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.specs.block_inputs import layout_of_bytes, layout_of_values
from clref.conformance.specs.bounds import init_of, range_of
from clref.conformance.specs.defines import macro_text
from clref.conformance.specs.host import host_plan
from clref.conformance.specs.launches import make_bindings, make_launch
from clref.conformance.specs.names import (
    Unfit,
    Values,
    derive,
    evaluated,
    parsed,
    require_assumption,
    with_defines,
)
from clref.conformance.specs.spec import Spec
from clref.layouts.cldnn import macros
from clref.layouts.errors import InputError
from clref.layouts.formulas.formula import Formula
from clref.layouts.launch.binding import Binding
from clref.layouts.launch.program import KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.layouts.problem import Op, Problem, ordered_inputs

Choices: TypeAlias = Mapping[str, Any]
"""Sizes by name; "ROLE.dtype", "ROLE.format", "ROLE.lower.AXIS" and "ROLE.upper.AXIS"; and the schedule."""
BACKWARDS, SUB_GROUP_SIZE = "schedule.backwards", "schedule.sub_group_size"


@dataclass(frozen=True, eq=False)
class Config:
    """All of a case but its bytes. It is built once, and run on many values."""

    sizes: Mapping[str, int]
    choices: Choices
    layouts: Mapping[str, Layout]
    kernel: KernelSource | UserFunction
    launches: tuple[Launch, ...]
    write_macros: Callable[[], str]
    """Most configurations are only looked at, and their macros would cost more than all the rest."""
    params: Mapping[str, Any]
    bindings: tuple[Binding, ...]
    names: Values
    """The sizes, and what `[let]` derives."""
    ranges: Mapping[str, tuple[Any, Any]]
    inits: Mapping[str, int | float]
    problem: Problem[Any] | None = None
    is_far: bool = False
    """Whether a size lies beyond its usual range. Such a case is left out if nothing can run it."""

    @property
    def slots(self) -> int:
        return max(each.layout.size_slots for each in self.bindings)

    @property
    def launch(self) -> Launch | None:
        """The last launch, or None for a Python callable."""
        return self.launches[-1] if self.launches else None

    @functools.cached_property
    def program(self) -> KernelProgram | UserFunction:
        if isinstance(self.kernel, UserFunction):
            return self.kernel
        schedule = bool(self.choices.get(BACKWARDS)), self.choices.get(SUB_GROUP_SIZE, 0)
        return KernelProgram(self.kernel, self.write_macros(), self.launches, *schedule)

    @functools.cached_property
    def key(self) -> str:
        return repr(sorted(self.choices.items()))

    @property
    def identity(self) -> str:
        """All that tells it from another, on one line."""
        return write_sizes({name: value for name, value in self.choices.items() if value})

    def __str__(self) -> str:
        return write_sizes(self.sizes)


def make_config(spec: Spec, sizes: Mapping[str, int], choices: Choices) -> Config:
    if spec.assume and spec.assume.names <= sizes.keys():
        require_assumption(spec, sizes)
    try:
        known = {**choices, **derive(spec, sizes)}
        op = _op(spec, known)
        layouts = {role: _layout(spec, role, known) for role in spec.inputs}
        inputs = _operands(spec, op, layouts) if op else {}
        for role in spec.outputs:
            shape = op.output_shape(inputs) if op and not spec.tensors[role].shape else None
            source = spec.tensors[role].alias
            layouts[role] = layouts[source] if source else _layout(spec, role, known, shape)
        problem = Problem(op, inputs, layouts[spec.outputs[0]]) if op else None
    except InputError as error:
        raise Unfit(str(error)) from None
    return dataclasses.replace(assemble(spec, sizes, choices, layouts), problem=problem)


def with_problem(spec: Spec, config: Config) -> Config:
    """What `assemble` leaves out, since only the truth needs it."""
    if not (op := _op(spec, config.names)):
        return config
    problem = Problem(op, _operands(spec, op, config.layouts), config.layouts[spec.outputs[0]])
    return dataclasses.replace(config, problem=problem)


def config_for(spec: Spec, layouts: Mapping[str, Layout], choices: Choices) -> Config:
    """For layouts that are given. The sizes are those choices that a formula can name."""
    sizes = {name: value for name, value in choices.items() if name.isidentifier()}
    return assemble(spec, sizes, choices, layouts)


def assemble(spec: Spec, sizes: Mapping[str, int], choices: Choices, layouts: Mapping[str, Layout]) -> Config:
    """All that follows from the layouts, but for an op's problem."""
    of_tensors = {
        name: value for name, value in macros.tensor_macros(layouts).items() if isinstance(value, int)
    }
    known = of_tensors | {name: 1 for name in "BFZYX" if name not in spec.lets} | dict(choices)
    known |= derive(spec, known)
    if spec.host and spec.assume and spec.assume.names <= known.keys():
        require_assumption(spec, known)
    given, launches = host_plan(spec, _with_derived(spec, sizes, known), layouts)
    values, defines = with_defines(spec, given, known)
    require_assumption(spec, values)
    names, ranges, inits = _with_derived(spec, sizes, values), {}, {}
    for role, tensor in spec.tensors.items():
        if tensor.range:
            ranges[role] = range_of(role, tensor.range, layouts[role].dtype, values)
        if tensor.init is not None:
            inits[role] = init_of(role, tensor.init, layouts[role].dtype, values)
    made = tuple(make_launch(each, values) for each in launches)
    write_macros = functools.partial(macro_text, spec, layouts, made, defines, _op(spec, names))
    params, bindings = _params(spec, names), make_bindings(spec, layouts, values)
    return Config(
        sizes, choices, layouts, spec.kernel, made, write_macros, params, bindings, names, ranges, inits
    )


def _with_derived(spec: Spec, sizes: Mapping[str, int], values: Values) -> Values:
    return {**sizes, **{name: values[name] for name in spec.lets if name in values}}


def _operands(spec: Spec, op: Op, layouts: Mapping[str, Layout]) -> dict[str, Layout]:
    inputs = {role: layout_of_values(layouts[role], spec.tensors[role].blocks) for role in spec.inputs}
    return ordered_inputs(op, op_inputs(op, inputs))


def op_inputs(op: Op, tensors: Mapping[str, Any]) -> dict[str, Any]:
    """By the op's own roles: input0, input1 and so on take, in order, those that no table names."""
    numbered = [role for role in tensors if role.startswith("input")]
    free = [role for role in op.role_names(len(tensors)) if role not in tensors or role in numbered]
    if len(numbered) > len(free):
        raise InputError(f"{op.name} takes the inputs {', '.join(op.role_names(len(tensors)))}, and no more")
    names = dict(zip(numbered, free, strict=False))
    return {names.get(role, role): value for role, value in tensors.items()}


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
        layout = layout_of_values(layouts[role], spec.tensors[role].blocks)
        for formula, extent in zip(shape_formulas(spec, role, layout.format), layout.shape, strict=False):
            if formula.text in formula.names - spec.lets.keys():
                sizes[formula.text] = extent
    return sizes


def _params(spec: Spec, choices: Choices) -> dict[str, Any]:
    return {name: evaluated(spec, value, choices) for name, value in spec.params.items()}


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
    tensor, whole_shape = spec.tensors[role], shape + (1,) * (len(format.axes) - len(shape))
    layout = Layout(choices[f"{owner('dtypes')}.dtype"], format, whole_shape, lower, upper, tensor.fill or 0)
    return layout_of_bytes(layout, tensor.blocks, len(shape) - 1) if tensor.blocks else layout
