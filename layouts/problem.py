"""An op with its parameters (`Op`), and an op with the layouts that it is to run on (`Problem`)."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

from clref.layouts.arithmetic import STANDARD, Arithmetic
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import PIXELS, DataType
from clref.layouts.errors import InputError, require_known
from clref.layouts.format import Format
from clref.layouts.format_lookup import planar_format
from clref.layouts.layout import Layout
from clref.layouts.notation import write_shape

Inputs: TypeAlias = Mapping[str, Layout]


@dataclass(frozen=True)
class Op:
    """The descriptor of a primitive. Its fields are its parameters, and hold only what JSON can."""

    name: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("input",)
    """The inputs that it needs. The first is the main one."""
    optional_roles: ClassVar[tuple[str, ...]] = ()
    rare_roles: ClassVar[tuple[str, ...]] = ()
    """Those of `optional_roles` that a kernel takes, and has an argument for, only if its key names them."""
    array_dtype: ClassVar[DataType | None] = None
    """The type that NumPy arguments stand for, where their own dtype cannot say it."""

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Self:
        """The op for parameters that came from a user, with a clear error for a wrong or missing one."""
        fields = cls._fields()
        require_known(f"{cls.name} parameter", params, fields)
        for name, field in fields.items():
            if field.default is dataclasses.MISSING and name not in params:
                raise InputError(f"{cls.name} needs the parameter {name}")
        try:
            return cls(**params)
        except TypeError as error:
            raise InputError(f"a parameter of {cls.name} has the wrong type: {error}") from None

    @classmethod
    @functools.cache
    def _fields(cls) -> dict[str, dataclasses.Field[Any]]:
        return {field.name: field for field in dataclasses.fields(cls)}

    @classmethod
    def split_arguments(
        cls, args: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments of a call, as inputs by role and as parameters."""
        roles, params = cls.role_names(len(args)), dict(named)
        if len(args) > len(roles):
            raise InputError(f"{cls.name} takes the inputs {', '.join(roles)}; give its parameters by name")
        by_name = {role: params.pop(role) for role in roles[len(args) :] if role in params}
        return dict(zip(roles, args, strict=False)) | by_name, params

    @classmethod
    def role_names(cls, count: int) -> Sequence[str]:
        """The roles in the order of positional arguments, for a call that has `count` inputs."""
        return cls.roles + cls.optional_roles

    @property
    def params(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        """The output's logical shape. Raises `InputError` if the inputs do not suit the op."""
        raise NotImplementedError

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        """The types that the output may have, the usual one first."""
        return (first_of(inputs).dtype,)

    def default_output(self, inputs: Inputs, dtype: DataType | None = None) -> Layout:
        """An unpadded output in the main input's format, or in a planar one if that cannot hold it."""
        shape, format = self.output_shape(inputs), first_of(inputs).format
        dtype = dtype or self.output_dtypes(inputs)[0]
        return Layout(dtype, format if can_hold(format, shape, dtype) else planar_format(len(shape)), shape)

    def check_output(self, inputs: Inputs, output: Layout) -> None:
        if output.shape != (shape := self.output_shape(inputs)):
            raise InputError(
                f"{self.name} gives the shape {write_shape(shape)} here, but the output is {output}"
            )
        self.require_dtype("output", output, self.output_dtypes(inputs))

    def moves_bits(self, inputs: Inputs, output: Layout) -> bool:
        """Whether values are only moved, so that even the payload of a NaN must be kept."""
        return False

    def arithmetic(self, inputs: Inputs) -> Arithmetic | None:
        """The arithmetic that the parameters ask for; None leaves the choice to the kernel."""
        return STANDARD

    def require_dtype(self, role: str, layout: Layout, allowed: Collection[DataType]) -> None:
        if layout.dtype not in allowed:
            names = " or ".join(map(str, allowed))
            raise InputError(f"the {role} of {self.name} is {layout.dtype}; here it must be {names}")

    def require_four_axes(self, inputs: Inputs) -> None:
        for role, layout in inputs.items():
            if layout.axes != "bfyx":
                raise InputError(f"the {role} of {self.name} is {layout}; it must have the axes b, f, y, x")

    def _normalise(self, **values: Any) -> None:
        """Replace parameters by their checked forms, from `__post_init__`."""
        vars(self).update(values)

    def _check(self, checked: Callable[[Any, str], Any], *names: str) -> None:
        """`_normalise` each of these parameters to `checked(value, name)`."""
        self._normalise(**{name: checked(getattr(self, name), name) for name in names})


OpT = TypeVar("OpT", bound=Op, covariant=True)


@dataclass(frozen=True, eq=False)
class Problem(Generic[OpT]):
    """An op, the layouts of its inputs by role, and the layout of its output. It is valid once it exists."""

    op: OpT
    inputs: Inputs
    output: Layout

    def __post_init__(self) -> None:
        vars(self)["inputs"] = ordered_inputs(self.op, self.inputs)
        self.op.check_output(self.inputs, self.output)

    @staticmethod
    def of(
        op: Op, inputs: Inputs, output: Layout | None = None, dtype: DataType | None = None
    ) -> "Problem[Any]":
        """Like the constructor, but the output defaults to the op's usual one."""
        if output and dtype and output.dtype is not dtype:
            raise InputError(f"dtype={dtype} contradicts the output {output}; give only one of them")
        return Problem(op, inputs, output or op.default_output(ordered_inputs(op, inputs), dtype))

    @property
    def input(self) -> Layout:
        return first_of(self.inputs)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {**self.inputs, "output": self.output}

    def with_inputs(self, changed: Inputs) -> "Problem[OpT]":
        return Problem(self.op, {**self.inputs, **changed}, self.output) if changed else self

    def __str__(self) -> str:
        given = [f"{name}={value!r}" for name, value in self.op.params.items() if value is not None]
        tensors = [f"\n  {role}: {layout}" for role, layout in self.layouts.items()]
        return f"{self.op.name}({', '.join(given)}){''.join(tensors)}"


def first_of(inputs: Inputs) -> Layout:
    return next(iter(inputs.values()))


def ordered_inputs(op: Op, inputs: Inputs) -> dict[str, Layout]:
    """The inputs in the order of the op's roles, with none missing and none unknown."""
    names = op.role_names(len(inputs))
    require_known(f"input of {op.name}", inputs, names)
    if missing := [role for role in op.roles if role not in inputs]:
        raise InputError(f"{op.name} needs a tensor for {missing[0]}")
    return {role: inputs[role] for role in names if role in inputs}


def can_hold(format: Format, shape: Sequence[int], dtype: DataType) -> bool:
    """Whether an unpadded layout of this format, shape and type has a meaning."""
    return (
        len(format.axes) == len(shape)
        and all(shape[format.axes.index(axis)] == extent for axis, extent in format.fixed)
        and (format.image is None or dtype in PIXELS)
    )


def planar_layout(layout: Layout, dtype: DataType | None = None) -> Layout:
    """The layout of a C-ordered array with the same axes and shape."""
    axes = layout.axes
    built_in = FORMATS.get(axes)
    format = built_in if built_in and built_in.axes == axes else Format.from_digits(axes, " ".join(axes))
    return Layout(dtype or layout.dtype, format, layout.shape)
