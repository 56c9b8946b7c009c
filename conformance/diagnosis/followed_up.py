"""Experiments that a trace suggests: a shorter launch, and other values where the kernel did not read."""

import contextlib
import dataclasses

import numpy as np

from clref.conformance.core.case import Executor
from clref.conformance.core.report import Report, judge
from clref.conformance.core.tolerance import errors_between, last_place
from clref.conformance.diagnosis.dependencies import describe_box
from clref.conformance.diagnosis.locating import Located
from clref.conformance.diagnosis.tracing import Trace
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.layouts.block_type import block_axis
from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit, InputError
from clref.layouts.launch.program import KernelProgram
from clref.layouts.notation import write_spans
from clref.reference.conversion import convert

_CHANGES = (25, -25)
_BYTES_TRIED = 5


def surplus_items(report: Report, located: Located, emulator: Executor) -> str | None:
    """Words for a shorter launch that makes the case pass, if one ends just before a stray store."""
    program = report.case.program
    if not isinstance(program, KernelProgram) or not report.findings:
        return None
    *earlier, launch = program.launches
    for item in dict.fromkeys(item for trace in located.traces for item in trace.items):
        for dimension, end in enumerate(item):
            sizes = (*launch.global_size[:dimension], end, *launch.global_size[dimension + 1 :])
            shorter = dataclasses.replace(launch, global_size=sizes, local_size=None)
            case = dataclasses.replace(
                report.case, program=dataclasses.replace(program, launches=(*earlier, shorter))
            )
            with contextlib.suppress(EmulatorLimit):
                if end and judge(case, emulator):
                    return (
                        f"the case is right if get_global_id({dimension}) stays below {end}, "
                        f"but the launch has {launch.global_size[dimension]} work-items along it"
                    )
    return None


@dataclasses.dataclass
class _Probe:
    """Watches one element of an output while one input is given other values."""

    truth: Truth
    config: Config
    report: Report
    executor: Executor
    name: str
    place: tuple[int, ...]

    def true_change(self, role: str, values: Array) -> float:
        """How far the true value moves; 0 if the truth refuses the values."""
        inputs = self.report.case.inputs
        try:
            first, second = (
                self.truth.results(self.config, each)[self.name]
                for each in (inputs, {**inputs, role: values})
            )
        except InputError:
            return 0
        return float(errors_between(first, second)[self.place])

    def keeps_result(self, role: str, values: Array) -> bool:
        case = self.report.case
        before = {**case.before, role: case.before[role].with_data(values)}
        again = self.executor(dataclasses.replace(case, before=before))
        if again.mishap:
            return False
        first, second = (each.after[self.name].data[self.place] for each in (self.report.execution, again))
        return bool(first.tobytes() == second.tobytes())


def ignored_inputs(
    truth: Truth, config: Config, report: Report, trace: Trace, executor: Executor
) -> str | None:
    """Words for inputs that change the true value of a wrong element, and not the kernel's."""
    if trace.stray_loads or not trace.items or trace.place is None:
        return None
    case, probe = report.case, _Probe(truth, config, report, executor, trace.tensor, trace.place)
    for role, box in trace.needed.items():
        layout, values = case.layouts[role], case.inputs[role]
        is_unread = np.zeros(layout.shape, bool)
        is_unread[np.ix_(*box)] = True
        is_unread &= ~np.isin(layout.offsets(), list(trace.read.get(role, ())))
        if truth.spec.tensors[role].is_constrained or role in case.aliases.values():
            continue
        if layout.dtype.is_sign or not trace.read.get(role) or not is_unread.any():
            continue
        others = [
            np.where(is_unread, convert(values.astype(np.float64) + change, layout.dtype), values)
            for change in _CHANGES
        ]
        if any(probe.true_change(role, each) for each in others) and all(
            probe.keeps_result(role, each) for each in others
        ):
            unread = [np.unique(each) for each in np.nonzero(is_unread)]
            where = describe_box(layout, unread, case.blocks.get(role))
            return f"the traced element should depend on {role} at {where}, but does not"
    return _ignored_bits(probe, trace)


def _ignored_bits(probe: _Probe, trace: Trace) -> str | None:
    """A kernel may load a byte of a block, and yet mask some of its bits away."""
    case, expected = probe.report.case, probe.report.case.expected[probe.name]
    # A smaller change could be lost in the kernel's rounding.
    least = 4 * (case.tolerances[probe.name].room(expected) + last_place(expected))[probe.place]

    def is_ignored(role: str, at: tuple[int, ...], bit: int) -> bool:
        changed = case.inputs[role].copy()
        changed[at] ^= 1 << bit
        return least < probe.true_change(role, changed) and probe.keeps_result(role, changed)

    for role in (role for role in trace.needed if role in case.blocks):
        box, layout, block = trace.needed[role], case.layouts[role], case.blocks[role]
        axis = block_axis(layout.shape)
        first = box[axis][: block.size_bytes]
        for byte in dict.fromkeys(first[np.linspace(len(first) - 1, 0, _BYTES_TRIED, dtype=int)]):
            at = tuple(int(byte if index == axis else each[0]) for index, each in enumerate(box))
            if bits := [bit for bit in range(8) if is_ignored(role, at, bit)]:
                which = f"bit{'s' if len(bits) > 1 else ''} {write_spans(np.array(bits))}"
                where = describe_box(layout, [np.array([each]) for each in at], block)
                return f"the traced element should depend on {which} of {role} at {where}, but does not"
    return None
