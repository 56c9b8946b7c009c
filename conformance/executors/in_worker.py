"""What the executors of a user's kernel share: each calls a worker, which may die."""

from collections.abc import Callable
from typing import Any

from clref.conformance.core.case import Case, Compiled, Execution, Mishap, Symptom
from clref.layouts.dtypes import Array
from clref.layouts.errors import DeviceError, LaunchError
from clref.layouts.system.worker import InlineWorker, WorkerLost

_FAR_END_BYTES = 256


class WorkerExecutor:
    def __init__(self, worker: InlineWorker, device: str | None) -> None:
        self.worker, self.device = worker, device
        self._compiled: dict[Any, Compiled] = {}

    def _build(self, case: Case) -> Compiled:
        raise NotImplementedError

    def _run(self, case: Case) -> dict[str, Array]:
        """The allocations that the program changed."""
        raise NotImplementedError

    def _call(self, case: Case, function: Callable[..., dict[str, Array]], *args: Any) -> dict[str, Array]:
        buffers = {name: (each.layout, each.guard_bytes, each.raw) for name, each in case.before.items()}
        return self.worker.call(function, *args, buffers, timeout=case.origin.timeout)

    def __call__(self, case: Case) -> Execution:
        if case.program not in self._compiled:
            try:
                self._compiled[case.program] = self._build(case)
            except WorkerLost as lost:
                raise DeviceError(f"the kernel could not be built: {lost}") from None
        compiled, after = self._compiled[case.program], dict(case.before)
        try:
            changed = self._run(case)
        except (WorkerLost, LaunchError) as error:
            # So that a new worker builds again outside the kernel's timeout.
            self._compiled.clear()
            return Execution(self.device, mishap=Mishap.of(error, Symptom.NO_RUN), compiled=compiled)
        for name, raw in changed.items():
            # What reached the far end of a guard may have gone on into the worker's own memory.
            for end in (slice(_FAR_END_BYTES), slice(-_FAR_END_BYTES, None)):
                self.worker.is_spoiled |= bool((raw[end] != after[name].raw[end]).any())
            after[name] = after[name].with_raw(raw)
        return Execution(self.device, after, compiled=compiled)
