"""What `check` tests, one kernel at a time: from choices to a case, and from a case to a report."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from clref.conformance.core.archive import Archive
from clref.conformance.core.case import expectation, run_case
from clref.conformance.core.comparison import Finding
from clref.conformance.generation.ops import build_problem, fill_case
from clref.conformance.generation.picker import Picker, Rejected
from clref.layouts.layout import Layout
from clref.opencl_backend.build.kernel import SupportKey
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import FEATURES
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.selection.registry import find_kernel
from clref.opencl_backend.selection.selector import Choice, Preferences, consider


class Skipped(Exception):
    """A better device would have run this case."""


class Verdict(Protocol):
    """What the runner needs of a report; its `str` is shown to the user.

    One that also has `coverage`, a dict from topics to names, is counted under those.
    """

    error: str

    @property
    def findings(self) -> list[Finding]: ...
    @property
    def symptom(self) -> str: ...
    @property
    def layouts(self) -> list[Layout]: ...
    def archive(self) -> Archive: ...


class Subject(Protocol):
    """It travels to worker processes, so it holds only names."""

    @property
    def op(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def key(self) -> SupportKey: ...
    def prepare(
        self, pick: Picker, device: Device, stream: int, specialised: bool
    ) -> Callable[[bool], Verdict]:
        """Make every choice, or raise `Rejected` or `Skipped`.

        The result runs the case; given False it leaves the device alone, and reports only what was expected.
        """


@dataclass(frozen=True)
class KernelSubject:
    op: str
    name: str

    @property
    def key(self) -> SupportKey:
        return find_kernel(self.name).key

    def prepare(
        self, pick: Picker, device: Device, stream: int, specialised: bool
    ) -> Callable[[bool], Verdict]:
        kernel, problem = find_kernel(self.name), build_problem(self.op, pick)
        choice = consider(kernel, problem, device.description, Preferences())
        if not isinstance(choice, Choice):
            if device.description.features != frozenset(FEATURES):
                better = dataclasses.replace(
                    device.description, features=frozenset(FEATURES), max_image_size=(2**14,) * 2
                )
                if isinstance(consider(kernel, problem, better, Preferences()), Choice):
                    raise Skipped(choice.reason)
            raise Rejected
        # A specialised case is a build of its own anyway, so it can try the other width of index for free.
        build = Build(specialised, specialised and pick.chance("wide_indices", 4))
        case = fill_case(problem, pick, stream, kernel=self.name, build=build)
        return lambda launch: run_case(case, device, choice) if launch else expectation(case, choice, device)
