"""What `check` tests, one target at a time: from choices to a case, and from a case to a report."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from clref.conformance.core.case import Case, Execution, Mishap
from clref.conformance.core.report import Report, judge
from clref.conformance.executors.built_in import draw_case, with_expectation
from clref.conformance.executors.panel import run_case
from clref.conformance.generation.ops import build_problem
from clref.conformance.generation.picker import Picker, Rejected
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.conformance.networks.graphs import build_network
from clref.conformance.networks.stepwise import run_network_case
from clref.opencl_backend.build.kernel import EVERY_TYPE, SupportKey
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import FEATURES
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.selection.registry import find_kernel
from clref.opencl_backend.selection.selector import Choice, Preferences, consider

AnyReport: TypeAlias = Report | NetworkReport


class Skipped(Exception):
    """A better device would have run this case."""


@dataclass(frozen=True)
class Drawn:
    """A case for which every choice has been made."""

    case: Case | NetworkCase
    device: Device
    choice: Choice | None = None

    @property
    def terms_per_item(self) -> float:
        """About how many products or elements one work-item handles in turn. Networks keep theirs few."""
        if self.choice is None:
            return 0
        problem, dispatch = self.choice.problem, self.choice.dispatches[0]
        row, sharers = dispatch.params.get("ROW_SHAPE"), dispatch.params.get("SPLIT", 1)
        if isinstance(row, tuple) and isinstance(sharers, int):
            return math.prod(row) / sharers
        if isinstance(chain := dispatch.params.get("SLICE_TERMS"), int):
            return chain
        if weights := problem.inputs.get("weights"):
            terms = problem.output.count * weights.count // weights.shape[0]
        else:
            terms = max(layout.count for layout in problem.layouts.values())
        outputs = problem.output.count
        items, group = math.prod(dispatch.global_size), math.prod(dispatch.local_size or ())
        # With an item for each output, the rest of the last group stands idle.
        return terms / (outputs if 0 <= items - outputs < group else items)

    def run(self) -> AnyReport:
        if isinstance(self.case, NetworkCase):
            return run_network_case(self.case, self.device)
        return run_case(self.case, self.device, self.choice)

    def without_result(self, mishap: Mishap) -> AnyReport:
        """The report on a run that took its process down. This leaves the device alone."""
        case, name = self.case, str(self.device)
        if isinstance(case, NetworkCase):
            return NetworkReport(case, name, case.plan(self.device.description), mishap=mishap)
        assert self.choice
        return judge(with_expectation(case, self.choice), lambda case: Execution(name, mishap=mishap))


@dataclass(frozen=True)
class Target:
    """A kernel, or random networks. It travels to worker processes, so it holds only names."""

    op: str
    name: str

    @property
    def key(self) -> SupportKey:
        return EVERY_TYPE if self == NETWORKS else find_kernel(self.name).key

    def draw(self, pick: Picker, devices: Sequence[Device], stream: int, specialised: bool) -> Drawn:
        """Make every choice, or raise `Rejected` or `Skipped`. Only the emulator has several `devices`."""
        if self == NETWORKS:
            device = _one_of(pick, devices)
            return Drawn(build_network(pick, device.description, stream, specialised), device)
        kernel, problem = find_kernel(self.name), build_problem(self.op, pick)
        verdicts = {each: consider(kernel, problem, each.description, Preferences()) for each in devices}
        device = _one_of(
            pick, [each for each in devices if isinstance(verdicts[each], Choice)] or devices[:1]
        )
        choice, own = verdicts[device], device.description
        if not isinstance(choice, Choice):
            better = dataclasses.replace(
                own, features=frozenset((*FEATURES, *kernel.key.needs)), max_image_size=(2**14, 2**14)
            )
            if own.features != better.features and isinstance(
                consider(kernel, problem, better, Preferences()), Choice
            ):
                raise Skipped(choice.reason)
            raise Rejected
        # A specialised case is a build of its own anyway, so it can try the other width of index for free.
        build = Build(specialised, specialised and pick.chance("wide_indices", 4))
        return Drawn(draw_case(problem, pick, stream, self.name, build), device, choice)


def _one_of(pick: Picker, devices: Sequence[Device]) -> Device:
    by_name = {str(each): each for each in devices}
    return by_name[pick.one("device", list(by_name))] if len(devices) > 1 else devices[0]


NETWORKS = Target("network", "planned_network")
