"""Run a user's OpenCL kernel on a device."""

from collections.abc import Sequence

from clref.conformance.core.case import Case, Compiled, Program
from clref.conformance.executors.in_worker import WorkerExecutor
from clref.conformance.executors.signature import check_signature
from clref.layouts.dtypes import Array
from clref.layouts.launch.program import KernelProgram
from clref.layouts.system.worker import InlineWorker
from clref.opencl_backend.runtime.discovery import Candidate
from clref.opencl_backend.user import launching
from clref.opencl_backend.user.launching import BUILD_SECONDS


class DeviceExecutor(WorkerExecutor):
    """`together` are programs that will soon run, and are cheaper if they are built at once."""

    def __init__(self, worker: InlineWorker, device: Candidate, together: Sequence[Program]) -> None:
        super().__init__(worker, str(device.description))
        self._identity, self._together = device.identity, tuple(together)

    def _build(self, case: Case) -> Compiled:
        assert isinstance(case.program, KernelProgram)
        programs = self._together if case.program in self._together else (case.program,)
        index = programs.index(case.program)
        built = self.worker.call(launching.prepare, self._identity, programs, index, timeout=BUILD_SECONDS)
        clash = check_signature(case.program.launches, built.parameters, case.bindings)
        return Compiled("", clash, *built[1:])

    def _run(self, case: Case) -> dict[str, Array]:
        images = {each.name: each.image_format for each in case.bindings if each.image_format}
        return self._call(case, launching.run_on, self._identity, case.program, images)
