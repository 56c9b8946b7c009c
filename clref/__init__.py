"""Ground truth for OpenCL kernels that work on clDNN and OpenVINO GPU memory layouts.

The names here, and those of `clref.host`, `clref.networks` and `clref.strategies`, are the public interface.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clref.conformance.captures.runner import inspect as inspect
    from clref.conformance.check.runner import check as check
    from clref.conformance.core.assertion import assert_buffers_equal as assert_buffers_equal
    from clref.conformance.debugger.formula_check import check_formula as check_formula
    from clref.conformance.dumps.difference import compare_dumps as compare_dumps
    from clref.conformance.dumps.identification import identify as identify
    from clref.conformance.dumps.reading import read_dump as read_dump
    from clref.conformance.executors.panel import run_case as run_case
    from clref.conformance.replay import replay as replay
    from clref.conformance.verify.runner import verify as verify
    from clref.layouts.arithmetic import Arithmetic as Arithmetic
    from clref.layouts.errors import Error as Error
    from clref.layouts.layout import Layout as Layout
    from clref.layouts.spellings.translation import same_bytes as same_bytes
    from clref.layouts.spellings.translation import translate as translate
    from clref.layouts.views.buffer_map import BufferMap as BufferMap
    from clref.layouts.views.explanation import explain as explain
    from clref.opencl_backend.build.kernel import Dispatch as Dispatch
    from clref.opencl_backend.build.kernel import Kernel as Kernel
    from clref.opencl_backend.build.kernel import SupportKey as SupportKey
    from clref.opencl_backend.engine import OpenCL as OpenCL
    from clref.opencl_backend.selection.registry import register as register
    from clref.pytest_plugin import spec_test as spec_test
    from clref.reference.engine import Reference as Reference
    from clref.reference.packing import pack as pack
    from clref.reference.packing import unpack as unpack

__version__ = "0.1.0"

# Imported on first use, so that a command or a pytest run pays only for what it needs.
_HOMES = {
    "Arithmetic": "layouts.arithmetic",
    "BufferMap": "layouts.views.buffer_map",
    "Dispatch": "opencl_backend.build.kernel",
    "Error": "layouts.errors",
    "Kernel": "opencl_backend.build.kernel",
    "Layout": "layouts.layout",
    "OpenCL": "opencl_backend.engine",
    "Reference": "reference.engine",
    "SupportKey": "opencl_backend.build.kernel",
    "assert_buffers_equal": "conformance.core.assertion",
    "check": "conformance.check.runner",
    "check_formula": "conformance.debugger.formula_check",
    "compare_dumps": "conformance.dumps.difference",
    "explain": "layouts.views.explanation",
    "identify": "conformance.dumps.identification",
    "inspect": "conformance.captures.runner",
    "pack": "reference.packing",
    "read_dump": "conformance.dumps.reading",
    "register": "opencl_backend.selection.registry",
    "replay": "conformance.replay",
    "run_case": "conformance.executors.panel",
    "same_bytes": "layouts.spellings.translation",
    "spec_test": "pytest_plugin",
    "translate": "layouts.spellings.translation",
    "unpack": "reference.packing",
    "verify": "conformance.verify.runner",
}
_MODULES = ("host", "networks", "strategies")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"clref.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'clref' has no attribute {name!r}")
    return getattr(importlib.import_module(f"clref.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__", *_MODULES]
