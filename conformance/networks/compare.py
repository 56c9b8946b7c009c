"""Compare a user's network between the engines, and save the first layer that differs."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from clref.conformance.core.plugins import load_plugin
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.conformance.networks.stand_ins import StandInReport, fit_stand_in
from clref.conformance.networks.stepwise import in_layer_order, run_network_case
from clref.layouts.engine import Tensor
from clref.layouts.network import Network, checked_inputs
from clref.layouts.system.worker import Worker, WorkerLost, note
from clref.opencl_backend.networks.planner import ForcedKernels, kernel_names
from clref.opencl_backend.runtime.device import Device, open_device


def compare_network(
    network: Network,
    inputs: Mapping[str, Any],
    *,
    device: Device | str | int | None = None,
    kernels: ForcedKernels | None = None,
    stand_ins: Mapping[str, Path | str | Mapping[str, Any]] | None = None,
    deny: Collection[str] = (),
    specialised: bool | None = None,
    plugins: Sequence[Path | str] = (),
    isolated: bool = False,
    timeout: float = 600,
    save_to: Path | str | None = "clref-failures",
) -> NetworkReport:
    """Run a network on a device and in the reference, and compare each layer's whole buffer.

    By layer name, `kernels` forces a registered kernel, and `stand_ins` gives the file or the keys of a spec
    for `verify`. `isolated` runs it all in a child process, which survives a crash, or a step that takes
    over `timeout` seconds, but sees only the kernels of `plugins`. A stand-in always runs in a child.
    """
    given = checked_inputs(network.nodes, inputs)
    arrays = {name: value.numpy() if isinstance(value, Tensor) else value for name, value in given.items()}
    denied = (deny,) if isinstance(deny, str) else tuple(deny)
    fitted = {name: fit_stand_in(network, name, spec) for name, spec in (stand_ins or {}).items()}
    case = NetworkCase(network, arrays, kernel_names(kernels), fitted, denied, specialised)
    report = run_guarded(case, device, [Path(each).resolve() for each in plugins], isolated, timeout)
    report.replay_options = tuple(word for plugin in plugins for word in ("--plugin", str(plugin)))
    if isinstance(report.alone, StandInReport):
        report.replay_options = report.alone.replay_options
    if report.symptom and save_to is not None:
        try:
            report.saved = report.archive().save(Path(save_to), report.layer or "network")
        except OSError as error:
            report.notes.append(f"the case could not be saved: {error}")
    return report


def run_guarded(
    case: NetworkCase,
    device: Device | str | int | None,
    plugins: Sequence[Path],
    isolated: bool,
    timeout: float,
) -> NetworkReport:
    for plugin in plugins:
        load_plugin(plugin)
    device = open_device(device)
    plan = case.plan(device.description)
    if not isolated:
        return run_network_case(case, device, plan)
    steps, begun = in_layer_order(plan), list[int]()
    with Worker() as worker:
        try:
            fields, failed = worker.call(
                _in_worker, case, device.index, plugins, timeout=timeout, on_note=begun.append
            )
        except WorkerLost as lost:
            failed = begun[-1] if begun else len(steps)
            agreed = [step.layer for step in steps[:failed] if begun and step.output == step.layer]
            fields = {"agreed": agreed, "error": f"{'hung' if lost.hung else 'crashed'}: {lost}"}
    return NetworkReport(case, str(device), plan, step=(*steps, None)[failed], **fields)


def _in_worker(case: NetworkCase, device: int, plugins: Sequence[Path]) -> tuple[dict[str, Any], int]:
    """The report without its plan, which may hold a plugin's classes, and the index of its step."""
    for plugin in plugins:
        load_plugin(plugin)
    report = run_network_case(case, device, on_step=note)
    fields = {
        key: value for key, value in vars(report).items() if key not in ("case", "device", "plan", "step")
    }
    return fields, (*in_layer_order(report.plan), None).index(report.step)
