"""The calls that both engines offer, written once so that their signatures cannot drift apart."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np

from clref.layouts import ops
from clref.layouts.dtypes import F32, Array, DataType, data_type
from clref.layouts.errors import InputError
from clref.layouts.format_lookup import planar_format
from clref.layouts.layout import Layout, as_layout
from clref.layouts.problem import Op


class Tensor:
    """A buffer that an engine holds, with its layout."""

    layout: Layout

    def raw(self) -> Array:
        """A copy of the whole buffer, as 1-D uint8."""
        raise NotImplementedError

    def numpy(self) -> Array:
        """The logical array."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.layout}>"


TensorT = TypeVar("TensorT", bound=Tensor)


def one_call(op: type[Op]) -> Callable[..., Any]:
    """The method of an engine that runs `op`: inputs first, then the op's parameters by name."""

    def call(self: "Engine[Any]", *args: Any, output: Any = None, dtype: Any = None, **params: Any) -> Any:
        given, params = op.split_arguments(args, params)
        on_engine = output is not None or any(isinstance(value, Tensor) for value in given.values())
        inputs = {
            role: value if isinstance(value, Tensor) else self.tensor(*planar_argument(value, op.array_dtype))
            for role, value in given.items()
            if value is not None
        }
        target = output if output is None or isinstance(output, Tensor) else as_layout(output)
        result = self.run(op.from_params(params), inputs, target, None if dtype is None else data_type(dtype))
        return result if on_engine else result.numpy()

    call.__name__, call.__doc__ = op.name, op.__doc__
    vars(call)["__signature__"] = _signature(op)
    return call


def _signature(op: type[Op]) -> inspect.Signature:
    parameter, required = inspect.Parameter, inspect.Parameter.empty
    inputs = {"self": required, **dict.fromkeys(op.roles, required), **dict.fromkeys(op.optional_roles)}
    named = {
        f.name: required if f.default is dataclasses.MISSING else f.default for f in dataclasses.fields(op)
    }
    named.update(output=None, dtype=None)
    return inspect.Signature(
        [parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=value) for name, value in inputs.items()]
        + [parameter(name, parameter.KEYWORD_ONLY, default=value) for name, value in named.items()]
    )


def planar_argument(value: Any, dtype: DataType | None = None) -> tuple[Array, Layout]:
    """An array with at least four axes, and its layout. One axis is f; two or three are b, f and y."""
    if isinstance(value, list | tuple):
        try:
            value = np.array(value, F32.numpy)
        except (TypeError, ValueError):
            raise InputError(
                "a list stands for an f32 tensor, so it must be rectangular and numeric"
            ) from None
    array = np.asarray(value)
    shape = (1, *array.shape) if array.ndim == 1 else array.shape
    shape += (1,) * (4 - len(shape))
    return array.reshape(shape), Layout(dtype or array.dtype, planar_format(len(shape)), shape)


class Engine(ABC, Generic[TensorT]):
    """Runs ops. Each op is a method that takes NumPy arrays or this engine's tensors.

    Arrays alone give an array. A tensor among the inputs, or `output=` (a layout, or a tensor to write
    into), gives a tensor. `dtype=` sets only the output's type.
    """

    @abstractmethod
    def tensor(self, array: Any, layout: Layout | str) -> TensorT:
        """A tensor that holds a logical array."""

    @abstractmethod
    def from_bytes(self, raw: Any, layout: Layout | str) -> TensorT:
        """A tensor that holds a copy of a whole buffer."""

    @abstractmethod
    def run(
        self,
        op: Op,
        inputs: Mapping[str, TensorT],
        output: Layout | TensorT | None = None,
        dtype: DataType | None = None,
    ) -> TensorT:
        """Run an op, given as an object that holds its parameters, on tensors keyed by input name."""

    reorder = one_call(ops.OPS["reorder"])
    winograd = one_call(ops.OPS["winograd"])
    fully_connected = one_call(ops.OPS["fully_connected"])
    broadcast = one_call(ops.OPS["broadcast"])
    lrn = one_call(ops.OPS["lrn"])
    convolution = one_call(ops.OPS["convolution"])
    binary_convolution = one_call(ops.OPS["binary_convolution"])
    activation = one_call(ops.OPS["activation"])
    eltwise = one_call(ops.OPS["eltwise"])
    scale = one_call(ops.OPS["scale"])
    quantize = one_call(ops.OPS["quantize"])
    concatenation = one_call(ops.OPS["concatenation"])
    crop = one_call(ops.OPS["crop"])
    permute = one_call(ops.OPS["permute"])
    reshape = one_call(ops.OPS["reshape"])
    border = one_call(ops.OPS["border"])
    tile = one_call(ops.OPS["tile"])
    gather = one_call(ops.OPS["gather"])
    reduce = one_call(ops.OPS["reduce"])
    softmax = one_call(ops.OPS["softmax"])
    mvn = one_call(ops.OPS["mvn"])
    pooling = one_call(ops.OPS["pooling"])
    deconvolution = one_call(ops.OPS["deconvolution"])
    gemm = one_call(ops.OPS["gemm"])
