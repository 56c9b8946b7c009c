"""The right answer for a configuration: from the user's function, or from the reference."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clref.conformance.core.case import Case
from clref.conformance.core.python_loader import (
    UserFunction,
    call_function,
    describe_exception,
    load_function,
)
from clref.conformance.executors.routes import Route
from clref.conformance.specs.block_inputs import decoded
from clref.conformance.specs.config import Config, op_inputs
from clref.conformance.specs.spec import Spec
from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, is_native, to_native
from clref.layouts.errors import Error, InputError, unknown
from clref.layouts.notation import write_shape
from clref.layouts.validate import fits_shape
from clref.reference.conversion import convert
from clref.reference.ops import evaluate


class OutOfRange(InputError):
    """The function's result is not a value of the output's integer type."""


class Truth:
    is_kernel = False
    """Whether it is another kernel, which is slow, and takes only its own types and shapes."""

    def __init__(self, spec: Spec) -> None:
        if spec.expect is None:
            raise InputError(
                'nothing says what is right; give expect = "truth.py:function", or op = "NAME", '
                'or against = "other.toml"'
            )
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
        unused = spec.params.keys() - self._asks_for
        if unused and defaults and inspect.isfunction(self._function) and not spec.is_custom_layer:
            raise unknown("parameter of expect in [params]", min(unused), defaults)

    def running_on(self, route: Route, jobs: int) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def reference_case(self, config: Config, inputs: Mapping[str, Array]) -> Case | None:
        """The run that gives the results, if that is a kernel whose rounding can be measured."""
        return None

    def __call__(self, config: Config, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The logical outputs, each in its own type."""
        expected = {}
        for role, result in self.results(config, inputs).items():
            dtype = config.layouts[role].dtype
            expected[role] = np.ascontiguousarray(convert(result, dtype))
            if not dtype.is_float and not dtype.is_sign and (lost := expected[role] != result).any():
                raise OutOfRange(
                    f"for {config} expect gives {result[lost][0]}, which is no {dtype}; "
                    "round, clip or wrap in the function, as the kernel should"
                )
        return expected

    def results(
        self,
        config: Config,
        inputs: Mapping[str, Array],
        wrap: Callable[[Array], Array] = np.asarray,
        arithmetic: Arithmetic | None = None,
    ) -> dict[str, Array]:
        """The logical outputs, in the types that the truth gave them."""
        try:
            results = self.by_output(self.unchecked(config, inputs, wrap, arithmetic))
        except Error:
            raise
        except (Exception, SystemExit) as error:
            arrays = self._arrays(decoded(self.spec.blocks, inputs))
            shapes = ", ".join(f"{each.dtype} {write_shape(each.shape)}" for each in arrays)
            raise InputError(
                f"for {config}, with the inputs ({shapes}), expect {describe_exception(error)}"
            ) from error
        return {role: _checked(config, role, each) for role, each in results.items()}

    def by_output(self, answer: Any) -> dict[str, Array]:
        roles = self.spec.outputs
        if len(roles) == 1:
            return {roles[0]: to_native(np.asarray(answer))}
        if not isinstance(answer, tuple | list) or len(answer) != len(roles):
            given = f"{len(answer)} values" if isinstance(answer, tuple | list) else "one value"
            raise InputError(f"expect returns {given}; it must return a tuple with {', '.join(roles)}")
        return {role: to_native(np.asarray(each)) for role, each in zip(roles, answer, strict=True)}

    def unchecked(
        self,
        config: Config,
        inputs: Mapping[str, Array],
        wrap: Callable[[Array], Array] = np.asarray,
        arithmetic: Arithmetic | None = None,
    ) -> Any:
        """Whatever the truth gives. Each input passes through `wrap`; `arithmetic` is for a built-in op."""
        inputs = decoded(self.spec.blocks, inputs)
        with np.errstate(all="ignore"):
            if config.problem:
                arrays = inputs if arithmetic else {role: wrap(each) for role, each in inputs.items()}
                return evaluate(config.problem, op_inputs(config.problem.op, arrays), arithmetic)
            try:
                return self._call(config, inputs, wrap)
            except (TypeError, ValueError, IndexError):
                # Parts of NumPy, such as einsum and indexing, refuse the types of ml_dtypes.
                if all(is_native(each.dtype) for each in inputs.values()):
                    raise
            return self._call(config, {role: to_native(each) for role, each in inputs.items()}, wrap)

    def _call(self, config: Config, inputs: Mapping[str, Array], wrap: Callable[[Array], Array]) -> Any:
        assert self._function
        known: dict[str, Any] = {**config.names, **config.params}
        named = {name: known[name] for name in self._asks_for & known.keys()}
        # Copies, since a function may well work in place.
        copies = [wrap(each.copy()) for each in self._arrays(inputs)]
        return call_function("expect", self.spec.python_seconds, self._function, *copies, **named)

    def _arrays(self, inputs: Mapping[str, Array]) -> list[Array]:
        """Each with as many axes as its shape was written with."""
        return [
            each.reshape(each.shape[: len(self.spec.tensors[role].shape or each.shape)])
            for role, each in inputs.items()
        ]


def _checked(config: Config, role: str, result: Array) -> Array:
    shape = config.layouts[role].shape
    if result.dtype.kind not in "biuf":
        raise InputError(f"expect must return one numeric array, but for {config} it gave {result.dtype}")
    if not fits_shape(result, shape):
        raise InputError(
            f"for {config} expect gives the shape {write_shape(result.shape) or '()'}, but "
            f"{'the output' if role == 'output' else role} has {write_shape(shape)}; set shape in [{role}]"
        )
    return result.reshape(shape)
