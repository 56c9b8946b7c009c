"""Run a saved case again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clref.conformance.core import archive
from clref.conformance.core.archive import Archive
from clref.conformance.core.case import Case, run_case
from clref.conformance.core.plugins import load_plugin
from clref.conformance.core.summary import Failure, Summary, Tally
from clref.conformance.vectors.runner import replay_vector
from clref.conformance.verify.saved import find_current, replay_saved, saved_findings
from clref.layouts.errors import DeviceError, InputError, unknown
from clref.layouts.system.worker import InlineWorker, Worker, WorkerLost
from clref.opencl_backend.runtime.discovery import find_device


@dataclass(frozen=True)
class Request:
    path: Path
    device: str | int | None
    plugins: tuple[Path, ...]
    timeout: float
    isolated: bool
    sources: tuple[Path, ...] = ()
    spec: Path | None = None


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
) -> Summary:
    """Run a saved case against today's kernel and reference; `offline` only shows what was saved.

    `isolated` runs it in a child process, which survives a crash but sees only the kernels of `plugins`.
    A case of `verify` runs its saved kernel, unless `sources` or a `spec` give an edited one.
    Without any device the saved difference is shown, and the verdict is never a pass.
    """
    started, saved = time.perf_counter(), archive.load(path)
    if saved.kind not in REPLAYERS:
        raise unknown("kind of saved case", saved.kind, REPLAYERS, "upgrade clref")
    if (sources or spec) and (offline or saved.kind != "verify"):
        raise InputError("an edited kernel can only run on a case that verify saved, and not offline")
    edits = (
        tuple(map(Path, [sources] if isinstance(sources, str | Path) else sources)),
        Path(spec) if spec else None,
    )
    request = Request(
        Path(path), device, tuple(Path(each).resolve() for each in plugins), timeout, isolated, *edits
    )
    notes, obstacle = [], ""
    try:
        failure, ran_on = _as_saved(saved, request) if offline else REPLAYERS[saved.kind](saved, request)
    except DeviceError as error:
        (failure, ran_on), obstacle = _as_saved(saved, request), str(error)
    tally = Tally("replay", Path(path).name, failures=[failure] if failure else [])
    if obstacle:
        tally.skips[obstacle] = 1
    else:
        tally.passed, tally.failed = int(not failure and not offline), int(bool(failure))
    if offline or obstacle:
        notes.append("nothing was run: this is the difference as it was saved")
    return Summary([tally], time.perf_counter() - started, ran_on, notes)


def replay_current(path: Path, root: Path, device: str | int | None = None) -> Summary:
    """`replay` as a regression test: a user's kernel is taken from today's files below `root`."""
    saved = archive.load(path)
    with archive.reading(path):
        edits = find_current(saved, root) if saved.kind == "verify" else {}
    summary = replay(path, device=device, **edits)
    if saved.kind == "verify" and not edits:
        summary.notes.append(f"the kernel's files were not found below {root}, so the saved kernel ran")
    return summary


def _as_saved(saved: Archive, request: Request) -> tuple[Failure | None, str | None]:
    with archive.reading(request.path):
        findings = saved_findings(saved) if saved.kind == "verify" else saved.findings()
        described = saved.description
        lines = [f"{role}: {layout}" for role, layout in saved.layouts.items()]
        lines += [str(described["error"])] if described.get("error") else map(str, findings)
        if (cause := described.get("cause")) and saved.kind == "verify":
            lines.append(": ".join(filter(None, ["cause", cause["cause"], cause["explanation"]])))
    failure = Failure("\n".join(lines), details={"findings": [each.to_json() for each in findings]})
    return failure if findings or described.get("error") else None, described.get("device")


def _replay_check(saved: Archive, request: Request) -> tuple[Failure | None, str | None]:
    with archive.reading(request.path):
        case = Case.from_archive(saved)
    device = find_device(request.device)
    try:
        with Worker() if request.isolated else InlineWorker() as worker:
            for plugin in request.plugins:
                worker.call(load_plugin, plugin)
            report = worker.call(run_case, case, device.index, timeout=request.timeout)
    except WorkerLost as lost:
        return Failure(f"{case!r}\n{'hung' if lost.hung else 'crashed'}: {lost}"), str(device.description)
    details = {"findings": [each.to_json() for each in report.findings]}
    return None if report.passed else Failure(str(report), details=details), report.device


def _replay_network(saved: Archive, request: Request) -> tuple[Failure | None, str | None]:
    from clref.conformance.networks.replay import replay_network

    return replay_network(saved, request)


REPLAYERS: dict[str, Callable[[Archive, Request], tuple[Failure | None, str | None]]] = {
    "check": _replay_check,
    "network": _replay_network,
    "vector": lambda saved, request: replay_vector(saved, request.path, request.device),
    "verify": lambda saved, request: replay_saved(
        saved, request.path, request.device, request.sources, request.spec
    ),
}
"""By kind: the failure, if there still is one, and the device."""
