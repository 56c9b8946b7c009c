"""Run a kernel that is a Python callable."""

from collections.abc import Mapping

import numpy as np

from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import Case, Compiled
from clref.conformance.core.python_loader import UserFunction, by_name, describe_exception, load_function
from clref.conformance.executors.in_worker import WorkerExecutor
from clref.layouts.dtypes import Array
from clref.layouts.errors import LaunchError
from clref.opencl_backend.user.launching import BUILD_SECONDS, Buffers


class PythonExecutor(WorkerExecutor):
    def _build(self, case: Case) -> Compiled:
        self.worker.call(_check_loads, _portable(case), timeout=BUILD_SECONDS)
        return Compiled()

    def _run(self, case: Case) -> dict[str, Array]:
        return self._call(case, _call_kernel, _portable(case), case.aliases)


def _portable(case: Case) -> UserFunction:
    assert isinstance(case.program, UserFunction)
    return by_name(case.program) or case.program


def _check_loads(function: UserFunction) -> None:
    load_function(function)


def _call_kernel(function: UserFunction, aliases: Mapping[str, str], buffers: Buffers) -> dict[str, Array]:
    """Call `kernel(buffers, layouts)`. Each buffer is a 1-D view that has its guards around it."""
    after = {name: Allocation(layout, guard, raw.copy()) for name, (layout, guard, raw) in buffers.items()}
    views = {name: each.buffer.view(each.layout.dtype.word) for name, each in after.items()}
    views |= {source: views[name] for name, source in aliases.items()}
    kernel = load_function(function)
    try:
        with np.errstate(all="ignore"):
            kernel(views, {name: each.layout for name, each in after.items()})
    except (Exception, SystemExit) as error:
        raise LaunchError(f"the kernel {describe_exception(error)}") from None
    return {name: each.raw for name, each in after.items()}
