"""Every kernel, built in or registered, in the order that settles ties."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeVar

from clref.layouts.dtypes import data_type
from clref.layouts.errors import InputError, quote, require_known, unknown
from clref.layouts.format_lookup import find_format
from clref.layouts.ops import OPS, find_op
from clref.opencl_backend.build.kernel import Kernel
from clref.opencl_backend.ops import BUILT_IN
from clref.opencl_backend.runtime.description import FEATURES, HOPPER_CORES

_Class = TypeVar("_Class", bound=type[Kernel[Any]])
_kernels: dict[str, Kernel[Any]] = {kind.name: kind() for kind in BUILT_IN}

KERNELS_BY_NAME: Mapping[str, Kernel[Any]] = MappingProxyType(_kernels)


def register(kind: _Class) -> _Class:
    """Add a kernel class, which is then selected and checked like the built-in ones. Works as a decorator."""
    if not (
        isinstance(kind, type) and issubclass(kind, Kernel) and hasattr(kind, "name") and hasattr(kind, "op")
    ):
        raise InputError(f"{quote(kind)} is no kernel class; subclass clref.Kernel and set its name and op")
    kernel, key = kind(), kind.key
    op = find_op(kernel.op)
    # Running a file or a notebook cell again replaces its class.
    earlier = type(_kernels.get(kernel.name, kernel))
    if earlier in BUILT_IN or earlier.__qualname__ != kind.__qualname__:
        raise InputError(f"a kernel named {quote(kernel.name)} is already registered; choose another name")
    if not kernel.path.is_file():
        raise InputError(f"the kernel {kernel.name} has no file {kernel.path}; set `source` to its .cl file")
    for name in (*(key.input_dtypes or ()), *(key.output_dtypes or ()), *key.later_dtypes):
        data_type(name)
    for name in (*(key.input_formats or ()), *(key.output_formats or ()), *(key.weights_formats or ())):
        find_format(name)
    require_known("device feature", key.needs, (*FEATURES, HOPPER_CORES))
    require_known("seldom used role", key.rare_roles, op.rare_roles)
    _kernels[kernel.name] = kernel
    return kind


def unregister(name: str) -> None:
    del _kernels[find_kernel(name).name]


def find_kernel(name: str, op: str | None = None) -> Kernel[Any]:
    if name not in _kernels:
        raise unknown("kernel", name, [kernel.name for kernel in kernels_of(op)])
    if op and _kernels[name].op != op:
        raise InputError(f"{name} is a kernel of {_kernels[name].op}, not of {op}")
    return _kernels[name]


def kernels_of(op: str | None = None) -> list[Kernel[Any]]:
    """The kernels of an op, or of every op in turn."""
    return [kernel for name in ([op] if op else OPS) for kernel in _kernels.values() if kernel.op == name]
