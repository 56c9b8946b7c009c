"""Run a saved case again."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from clref.conformance.check.locating import locate_built_in
from clref.conformance.core.archive import Archive, load, reading
from clref.conformance.core.case import Execution, Mishap
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import load_plugins
from clref.conformance.core.report import Report, judge
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.executors.emulated_device import emulated_for_replay
from clref.conformance.executors.panel import run_case
from clref.conformance.executors.routes import on_capable_route
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.conformance.networks.compare import run_guarded
from clref.conformance.vectors.runner import replay_vector
from clref.conformance.verify.index_overflow import find_overflow
from clref.conformance.verify.rerun import Edits, edited_program, find_current, rerun, trace_saved
from clref.layouts.errors import DeviceError, InputError, unknown
from clref.layouts.layout import Layout
from clref.layouts.system.worker import WorkerLost
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.discovery import find_device

_Result: TypeAlias = tuple[Failure | None, str | None]
"""The failure, if there still is one, and the device."""


@dataclass(frozen=True)
class _Replay:
    path: Path
    device: str | int | None
    plugins: tuple[Path, ...]
    timeout: float
    isolated: bool
    edits: Edits


class _SavedKind(NamedTuple):
    run: Callable[[Archive, _Replay], _Result]
    has_users_kernel: bool = False


def replay(
    path: Path | str,
    *,
    device: str | int | None = None,
    offline: bool = False,
    plugins: Sequence[Path | str] = (),
    timeout: float = 120,
    isolated: bool = True,
    sources: Sequence[Path | str] = (),
    spec: Path | str | None = None,
    at: Mapping[str, int] | None = None,
    tensor: str | None = None,
) -> Summary:
    """Run a saved case again, as `clref replay` does. With `offline`, only show what was saved.

    A case of a built-in kernel runs today's version of that kernel. With `isolated` it runs in a child
    process, which survives a crash but sees only the kernels that `plugins` register. A case of `verify` runs
    the saved kernel, unless `sources` or `spec` give an edited one. If nothing can run the case, the saved
    difference is shown, and the verdict is never a pass. `at` is a coordinate whose trace is added as a note;
    it means the first output, or the one that `tensor` names.
    """
    started, saved = time.perf_counter(), load(path)
    kind = _kind_of(saved)
    if (sources or spec) and (offline or not kind.has_users_kernel):
        raise InputError("an edited kernel can only run on a case that verify saved, and not offline")
    if at is not None and (offline or saved.kind != "verify"):
        raise InputError(
            "an element can only be traced in a case that verify saved with its buffers, and not offline"
        )
    listed = [sources] if isinstance(sources, str | Path) else sources
    edits = Edits(list(map(Path, listed)), Path(spec) if spec else None)
    request = _Replay(
        Path(path), device, tuple(Path(each).resolve() for each in plugins), timeout, isolated, edits
    )
    tally = Tally("replay", Path(path).name)
    try:
        failure, ran_on = _as_saved(saved, request) if offline else kind.run(saved, request)
        if failure or not offline:
            tally.record(failure)
    except DeviceError as error:
        failure, ran_on = _as_saved(saved, request)
        tally.skips[str(error)] = 1
    tally.failures = [failure] if failure else []
    notes = ["nothing was run: this is the difference as it was saved"] if offline or tally.skips else []
    if at is not None:
        notes.append("\n".join(trace_saved(saved, request.path, edits, tensor, at)))
    return Summary([tally], time.perf_counter() - started, ran_on, notes)


def replay_current(path: Path, root: Path, device: str | int | None = None) -> Summary:
    """`replay` as a regression test: a user's kernel is taken from today's files below `root`."""
    saved = load(path)
    if not _kind_of(saved).has_users_kernel:
        return replay(path, device=device)
    edits = find_current(saved, path, root)
    summary = replay(path, device=device, sources=edits.sources, spec=edits.spec)
    if not any(edits):
        summary.notes.append(f"the kernel's files were not found below {root}, so the saved kernel ran")
    return summary


def _kind_of(saved: Archive) -> _SavedKind:
    if saved.kind not in _KINDS:
        raise unknown("kind of saved case", saved.kind, _KINDS, "upgrade clref")
    return _KINDS[saved.kind]


def _as_saved(saved: Archive, request: _Replay) -> _Result:
    with reading(request.path):
        findings, described = saved.findings(), saved.description
        lines = [f"{role}: {layout}" for role, layout in saved.layouts.items()]
        lines += [str(described["error"])] if described.get("error") else map(str, findings)
        lines += [str(line) for each in described.get("traces", ()) for line in each["lines"]]
        if cause := described.get("cause"):
            lines.append(": ".join(filter(None, ["cause", cause["cause"], cause["explanation"]])))
    failure = Failure("\n".join(lines), details={"findings": [each.to_json() for each in findings]})
    return failure if findings or described.get("error") else None, described.get("device")


def _result(report: Report | NetworkReport, **details: object) -> _Result:
    findings = [each.to_json() for each in report.findings]
    return None if report else Failure(str(report), details={**details, "findings": findings}), report.device


def _located_result(report: Report | NetworkReport, device: Device, **details: object) -> _Result:
    lines, locations = locate_built_in(report, device)
    failure, ran_on = _result(report, **details, locations=locations)
    if failure:
        failure.text = "\n".join([failure.text, *lines])
    return failure, ran_on


def _emulated(saved: Archive, request: _Replay) -> Device | None:
    return emulated_for_replay(request.device, saved.description.get("device"), request.timeout)


def _check(saved: Archive, request: _Replay) -> _Result:
    with reading(request.path):
        case = saved.case(saved.built_in())
    if emulated := _emulated(saved, request):
        load_plugins(request.plugins)
        return _located_result(run_case(case, emulated), emulated)
    device = find_device(request.device)
    with Pool(1 if request.isolated else 0) as pool, pool.borrow() as worker:
        try:
            worker.call(load_plugins, request.plugins)
            return _result(worker.call(run_case, case, device.identity, timeout=request.timeout))
        except WorkerLost as lost:
            execution = Execution(str(device.description), mishap=Mishap.of(lost))
            return _result(judge(case, lambda case: execution))


def _network(saved: Archive, request: _Replay) -> _Result:
    """The network is planned afresh, so a repair of the planner shows too."""
    with reading(request.path):
        case = NetworkCase.from_archive(saved)
    emulated = _emulated(saved, request)
    report = run_guarded(case, emulated or request.device, request.plugins, request.isolated, request.timeout)
    if emulated:
        return _located_result(report, emulated, layer=report.layer)
    return _result(report, layer=report.layer)


def _verify(saved: Archive, request: _Replay) -> _Result:
    report, located = rerun(saved, request.path, request.device, request.edits)
    failure, device = _result(report, locations=located.locations())
    if failure:
        failure.text = "\n".join([failure.text, *located.lines()])
    return failure, device


def _index_overflow(saved: Archive, request: _Replay) -> _Result:
    with reading(request.path):
        layouts = {role: Layout.parse(text) for role, text in saved.description["layouts"].items()}
    program, origin, emulation, _ = edited_program(saved, request.path, layouts, request.edits)
    return on_capable_route(
        program,
        request.device,
        lambda route: find_overflow(program, layouts, route, emulation, origin.timeout),
    )


_KINDS = {
    "check": _SavedKind(_check),
    "network": _SavedKind(_network),
    "vector": _SavedKind(lambda saved, asked: replay_vector(saved, asked.path, asked.device)),
    "verify": _SavedKind(_verify, True),
    "index overflow": _SavedKind(_index_overflow, True),
}
