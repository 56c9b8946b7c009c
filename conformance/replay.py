"""Run a saved case again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from clref.conformance import archive
from clref.conformance.archive import Archive
from clref.conformance.case import Case, run_case
from clref.conformance.plugins import load_plugin
from clref.conformance.summary import Failure, Summary, Tally
from clref.conformance.vectors.runner import replay_vector
from clref.layouts.errors import unknown
from clref.opencl_backend.discovery import find_device
from clref.opencl_backend.worker import InlineWorker, Worker, WorkerLost


@dataclass(frozen=True)
class Request:
    path: Path
    device: str | int | None
    plugins: tuple[Path, ...]
    timeout: float
    isolated: bool


def replay(
    path: Path | str,
    *,
    device: str | int | None = None,
    offline: bool = False,
    plugins: Sequence[Path | str] = (),
    timeout: float = 120,
    isolated: bool = True,
) -> Summary:
    """Run a saved case against today's kernel and reference; `offline` only shows what was saved.

    `isolated` runs it in a child process, which survives a crash but sees only the kernels of `plugins`.
    """
    started, saved = time.perf_counter(), archive.load(path)
    if saved.kind not in REPLAYERS:
        raise unknown("kind of saved case", saved.kind, REPLAYERS, "upgrade clref")
    request = Request(Path(path), device, tuple(Path(each).resolve() for each in plugins), timeout, isolated)
    failure, ran_on = _as_saved(saved, request) if offline else REPLAYERS[saved.kind](saved, request)
    tally = Tally(
        "replay", Path(path).name, int(not failure), int(bool(failure)), failures=[failure] if failure else []
    )
    notes = ["nothing was run: this is the difference as it was saved"] * offline
    return Summary([tally], time.perf_counter() - started, ran_on, notes)


def _as_saved(saved: Archive, request: Request) -> tuple[Failure | None, str | None]:
    with archive.reading(request.path):
        findings, described = saved.findings(), saved.description
        lines = [f"{role}: {layout}" for role, layout in saved.layouts.items()]
        lines += [str(described["error"])] if described.get("error") else map(str, findings)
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


REPLAYERS: dict[str, Callable[[Archive, Request], tuple[Failure | None, str | None]]] = {
    "check": _replay_check,
    "vector": lambda saved, request: replay_vector(saved, request.path, request.device),
}
"""By kind: the failure, if there still is one, and the device."""
