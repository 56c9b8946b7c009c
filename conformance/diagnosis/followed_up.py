"""Experiments that a trace suggests."""

import contextlib
import dataclasses

import numpy as np

from clref.conformance.core.case import Executor
from clref.conformance.core.report import Report, judge
from clref.conformance.core.tolerance import last_place
from clref.conformance.diagnosis.dependencies import describe_box
from clref.conformance.diagnosis.locating import Located
from clref.conformance.diagnosis.tracing import Trace
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import Truth
from clref.layouts.block_type import block_axis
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


def ignored_inputs(
    truth: Truth, config: Config, report: Report, trace: Trace, executor: Executor
) -> str | None:
    """Words for inputs that change the true value of a wrong element, and not the kernel's."""
    case, name, place = report.case, trace.tensor, trace.place
    if trace.stray_loads or not trace.items or place is None:
        return None
    for role, box in trace.needed.items():
        layout, values = case.layouts[role], case.inputs[role]
        is_unread = np.zeros(layout.shape, bool)
        is_unread[np.ix_(*box)] = True
        is_unread &= ~np.isin(layout.offsets(), list(trace.read.get(role, ())))
        if truth.spec.tensors[role].is_constrained or role in case.aliases.values():
            continue
        if layout.dtype.is_sign or not trace.read.get(role) or not is_unread.any():
            continue
        truths, results = (
            {float(case.expected[name][place])},
            {report.execution.after[name].data[place].tobytes()},
        )
        for change in _CHANGES:
            changed = np.where(is_unread, convert(values.astype(np.float64) + change, layout.dtype), values)
            again = executor(
                dataclasses.replace(case, before={**case.before, role: case.before[role].with_data(changed)})
            )
            with contextlib.suppress(InputError):
                truths.add(float(truth.results(config, {**case.inputs, role: changed})[name][place]))
            results.add(b"" if again.mishap else again.after[name].data[place].tobytes())
        if len(truths) > 1 and len(results) == 1:
            where = describe_box(
                layout, [np.unique(each) for each in np.nonzero(is_unread)], case.blocks.get(role)
            )
            return f"the traced element should depend on {role} at {where}, but does not"
    return _ignored_bits(truth, config, report, trace, executor)


def _ignored_bits(
    truth: Truth, config: Config, report: Report, trace: Trace, executor: Executor
) -> str | None:
    """A kernel may load a byte of a block, and yet mask some of its bits away."""
    case, name, place = report.case, trace.tensor, trace.place
    assert place is not None
    plain, result = truth.results(config, case.inputs)[name][place], report.execution.after[name].data[place]
    # A smaller change could be lost in the kernel's rounding.
    least = 4 * (case.tolerances[name].room(case.expected[name]) + last_place(case.expected[name]))[place]

    def is_ignored(role: str, at: tuple[int, ...], bit: int) -> bool:
        changed = case.inputs[role].copy()
        changed[at] ^= 1 << bit
        with contextlib.suppress(InputError):
            if least < abs(float(truth.results(config, {**case.inputs, role: changed})[name][place]) - plain):
                before = {**case.before, role: case.before[role].with_data(changed)}
                again = executor(dataclasses.replace(case, before=before))
                return not again.mishap and bool(again.after[name].data[place] == result)
        return False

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
