"""The right answer for a case, and the rule by which an output counts as equal to it."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clref.conformance.core.python_loader import describe_exception, load_function
from clref.conformance.specs.altered_arithmetic import Bend, bent
from clref.conformance.specs.config import Case, op_inputs
from clref.conformance.specs.spec import Spec, UserFunction
from clref.layouts.dtypes import BIN, Array
from clref.layouts.errors import InputError, unknown
from clref.layouts.notation import write_shape
from clref.reference.conversion import convert
from clref.reference.ops import evaluate


class OutOfRange(InputError):
    """The function's result is not a value of the output's integer type."""


@dataclass(frozen=True)
class Rules:
    """Any NaN equals any NaN."""

    ulp: int = 0
    lanes: str = "free"
    signed_zeros: bool = True

    @classmethod
    def of(cls, spec: Spec) -> "Rules":
        # The sign of a sum that comes to zero depends on its order, which "exact" promises not to matter.
        return cls(spec.ulp, spec.tensors["output"].lanes, spec.values == "any")

    def accepts(self, wanted: Array, got: Array) -> Array:
        unsigned = f"u{wanted.itemsize}"
        same: Array = wanted.view(unsigned) == got.view(unsigned)
        if same.all():
            return same
        if wanted.dtype.kind == "f":
            same |= np.isnan(wanted) & np.isnan(got)
            if not self.signed_zeros:
                same |= (wanted == 0) & (got == 0)
        if self.ulp:
            same |= np.isfinite(wanted) & np.isfinite(got) & (distance(wanted, got) <= self.ulp)
        return same


def distance(first: Array, second: Array) -> Array:
    """In units of the last place; for integers, the difference."""

    def rank(values: Array) -> Array:
        if values.dtype.kind != "f":
            return values.astype(np.int64)
        steps = np.abs(values).view(f"u{values.itemsize}").astype(np.int64)
        return np.where(np.signbit(values), -steps, steps)

    a, b = rank(first), rank(second)
    result: Array = np.maximum(a, b).view(np.uint64) - np.minimum(a, b).view(np.uint64)
    return result


class Truth:
    def __init__(self, spec: Spec) -> None:
        if spec.expect is None:
            raise InputError('nothing says what is right; give expect = "truth.py:function", or op = "NAME"')
        self.spec = spec
        self._function = load_function(spec.expect) if isinstance(spec.expect, UserFunction) else None
        try:
            parameters = list(inspect.signature(self._function).parameters.values()) if self._function else []
        except ValueError:
            parameters = []
        further = [
            each
            for place, each in enumerate(parameters)
            if each.kind is each.KEYWORD_ONLY
            or (each.kind is each.POSITIONAL_OR_KEYWORD and place >= len(spec.inputs))
        ]
        self._asks_for = {each.name for each in further}
        if any(each.kind is each.VAR_KEYWORD for each in parameters):
            self._asks_for |= spec.params.keys()
        # A misspelt key would leave a default in force, and the kernel would get the blame.
        defaults = [each.name for each in further if each.name not in spec.params]
        if defaults and inspect.isfunction(self._function) and not spec.is_custom_layer:
            for name in sorted(spec.params.keys() - self._asks_for):
                raise unknown("parameter of expect in [params]", name, defaults)

    def __call__(self, case: Case, inputs: Mapping[str, Array]) -> Array:
        """The logical output, in the output's type."""
        layout = case.layouts["output"]
        try:
            result = self.unconverted(case, inputs)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            shapes = ", ".join(f"{each.dtype} {write_shape(each.shape)}" for each in self._arrays(inputs))
            raise InputError(
                f"for {case}, with the inputs ({shapes}), expect {describe_exception(error)}"
            ) from error
        if result.dtype.kind not in "biuf":
            raise InputError(f"expect must return one numeric array, but for {case} it gave {result.dtype}")
        if [n for n in result.shape if n != 1] != [n for n in layout.shape if n != 1]:
            raise InputError(
                f"for {case} expect gives the shape {write_shape(result.shape) or '()'}, but the output has "
                f"{write_shape(layout.shape)}; set shape in [output]"
            )
        result = result.reshape(layout.shape)
        stored = np.ascontiguousarray(convert(result, layout.dtype))
        if not layout.dtype.is_float and layout.dtype is not BIN and (lost := stored != result).any():
            raise OutOfRange(
                f"for {case} expect gives {result[lost][0]}, which is no {layout.dtype}; "
                "round, clip or wrap in the function, as the kernel should"
            )
        return stored

    def unconverted(self, case: Case, inputs: Mapping[str, Array], bend: Bend | None = None) -> Array:
        with np.errstate(all="ignore"):
            if case.problem:
                arithmetic = bend.arithmetic if bend else None
                arrays = {
                    role: bent(each, bend) if bend and not arithmetic else each
                    for role, each in inputs.items()
                }
                return np.asarray(evaluate(case.problem, op_inputs(case.problem.op, arrays), arithmetic))
            assert self._function
            known: dict[str, Any] = {**case.sizes, **case.params}
            named = {name: known[name] for name in self._asks_for & known.keys()}
            # Copies, since a function may well work in place.
            given = [bent(each.copy(), bend) if bend else each.copy() for each in self._arrays(inputs)]
            return np.asarray(self._function(*given, **named))

    def _arrays(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Each with as many axes as its shape was written with."""
        return [
            each.reshape(each.shape[: len(self.spec.tensors[role].shape or each.shape)])
            for role, each in inputs.items()
        ]
