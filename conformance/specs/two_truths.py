"""What to expect of a run, and how closely.

The truth rounds too. So it is asked twice, on the inputs as they are and on wider copies of them, and a
result is held against the nearer answer.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.core.case import Case
from clref.conformance.core.tolerance import Measure, Tolerance
from clref.conformance.generation.values import FINITE, WIDE, ValueKind
from clref.conformance.specs.config import Config
from clref.conformance.specs.domains import has_real_domain
from clref.conformance.specs.expectation import OutOfRange, Truth
from clref.layouts.arithmetic import FLOAT64
from clref.layouts.dtypes import F64, Array, DataType, is_floating, is_native, to_native
from clref.layouts.errors import InputError
from clref.reference.conversion import convert


class Expectation(NamedTuple):
    outputs: dict[str, Array]
    tolerances: dict[str, Tolerance]
    reference: Case | None = None


def expectation(truth: Truth, config: Config, inputs: Mapping[str, Array], kind: ValueKind) -> Expectation:
    """Raises `InputError` if the truth has no answer for these inputs."""
    expected, tolerances = truth(config, inputs), truth.spec.tolerances(config.layouts)
    measured = [name for name in expected if is_measured(truth, config, name, kind)]
    # In the types of ml_dtypes even small integers round or wrap, and no kernel computes in those.
    is_narrow = not all(is_native(each.dtype.numpy) for each in config.layouts.values())
    if not measured and kind not in FINITE and not is_narrow:
        return Expectation(expected, tolerances)
    asks_once = truth.is_kernel or (kind in WIDE and not is_narrow)
    wide = {} if asks_once else _on_wider_inputs(truth, config, inputs)
    measure = Measure.BUT_RUNNING_SUMS if kind is ValueKind.ONES else Measure.ROUNDING
    for name, own in expected.items():
        second, left_out = wide.get(name, own), None
        if (largest := _largest_compared(config.layouts[name].dtype, kind)) is not None:
            is_defined = np.abs(to_native(second)) <= largest
            left_out = None if is_defined.all() else np.where(is_defined, 0, np.inf)
            is_lost = ~np.isfinite(own)
            expected[name], second = np.where(is_lost, second, own), np.where(is_lost, own, second)
        tolerances[name] = dataclasses.replace(
            tolerances[name],
            allowance=left_out,
            second=None if second.tobytes() == expected[name].tobytes() else second,
            measure=measure if name in measured else Measure.NOTHING,
        )
    is_void = all(each.allowance is not None and each.allowance.all() for each in tolerances.values())
    if is_void and kind in FINITE:
        raise OutOfRange(f"for {config} expect gives no finite value")
    return Expectation(expected, tolerances, truth.reference_case(config, inputs))


def _largest_compared(dtype: DataType, kind: ValueKind) -> float | None:
    """None if every result is compared, even one that is not finite."""
    if not dtype.is_float or kind in WIDE:
        return None
    if dtype.size_bits == 8:
        # Beyond it, some libraries saturate and others do not.
        return dtype.max
    # Next to the end of the range, rounding decides whether a result overflows.
    return dtype.max / 2 if kind in FINITE else None


def is_measured(truth: Truth, config: Config, name: str, kind: ValueKind) -> bool:
    """A spec that states `ulp` or its `values` has said how its runs on small integers are judged."""
    stated = truth.spec.stated(name, config.layouts[name].dtype)
    if stated.replaces_measuring:
        return False
    if kind in FINITE or config.is_far or has_real_domain(truth.spec, config):
        return True
    return truth.spec.values == "auto" and stated.is_empty


def _on_wider_inputs(truth: Truth, config: Config, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Nothing if the truth cannot take them, as when it looks at their bits."""
    has_integers = any(
        not config.layouts[role].dtype.is_float for role in inputs.keys() - truth.spec.blocks.keys()
    )
    has_f64 = any(each.dtype is F64 for each in config.layouts.values())
    floats = (np.longdouble, np.float64) if has_f64 else (np.float64,)
    for wide, integers_too in itertools.product(floats, (True, False) if has_integers else (False,)):
        wrap = functools.partial(_widened, wide, integers_too)
        try:
            results = truth.results(config, inputs, wrap, FLOAT64)
        except OutOfRange:
            raise
        except InputError:
            continue
        return {
            name: np.ascontiguousarray(convert(each, config.layouts[name].dtype))
            for name, each in results.items()
        }
    return {}


def _widened(wide: type, integers_too: bool, values: Array) -> Array:
    if is_floating(values.dtype):
        return to_native(values).astype(wide)
    return values.astype(np.int64) if integers_too and values.dtype != np.uint64 else values


def casts_out_of_range(truth: Truth, config: Config, inputs: Mapping[str, Array]) -> bool:
    """Whether the truth turns a float into an integer type that cannot hold it, which NumPy does silently."""
    dtypes = [config.layouts[role].dtype for role in truth.spec.outputs]
    if config.problem or truth.is_kernel or all(each.is_float or each.is_sign for each in dtypes):
        return False
    try:
        truth.results(config, inputs, lambda values: values.view(_Watched))
    except InputError as error:
        return isinstance(error, OutOfRange)
    return False


class _Watched(np.ndarray[Any, Any]):
    def astype(self, dtype: Any, *others: Any, **options: Any) -> Any:
        if is_floating(self.dtype) and np.dtype(dtype).kind in "iu":
            limits, whole = np.iinfo(dtype), np.trunc(np.asarray(self, np.float64))
            if not ((whole >= limits.min) & (whole <= limits.max)).all():
                raise OutOfRange(f"expect casts a float to {np.dtype(dtype)}, which cannot hold it")
        return super().astype(dtype, *others, **options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Iterable[type],
        args: Iterable[Any],
        named: Mapping[str, Any],
    ) -> Any:
        result = super().__array_function__(function, types, args, named)
        return result.view(_Watched) if isinstance(result, np.ndarray) else result
