"""Compare a user's network between the engines, and save the first layer that differs."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from clref.conformance.core.case import Mishap
from clref.conformance.core.pool import Pool
from clref.conformance.core.python_loader import load_plugins
from clref.conformance.executors.emulated_device import open_backend_device
from clref.conformance.executors.routes import Wanted, is_emulator
from clref.conformance.networks.case import NetworkCase, NetworkReport
from clref.conformance.networks.stand_ins import fit_stand_in
from clref.conformance.networks.stepwise import in_layer_order, run_network_case
from clref.layouts.engine import Tensor
from clref.layouts.network import Network, checked_inputs
from clref.layouts.system.worker import WorkerLost, note
from clref.opencl_backend.networks.planner import ForcedKernels, kernel_names
from clref.opencl_backend.runtime.description import Identity
from clref.opencl_backend.runtime.device import Device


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

    `kernels` maps a layer's name to the registered kernel that it must use. `stand_ins` maps a layer's name
    to the spec of a kernel of yours, as a file or as a dict of keys; such a kernel always runs in a child
    process. `isolated` runs everything in a child process. That survives a crash, or a step that takes more
    than `timeout` seconds, but sees only the kernels that `plugins` register.
    """
    given = checked_inputs(network.nodes, inputs)
    arrays = {name: value.numpy() if isinstance(value, Tensor) else value for name, value in given.items()}
    denied = (deny,) if isinstance(deny, str) else tuple(deny)
    fitted = {name: fit_stand_in(network, name, spec) for name, spec in (stand_ins or {}).items()}
    case = NetworkCase(network, arrays, kernel_names(kernels), fitted, denied, specialised)
    report = run_guarded(case, device, [Path(each).resolve() for each in plugins], isolated, timeout)
    report.replay_options = tuple(word for plugin in plugins for word in ("--plugin", str(plugin)))
    if report.symptom and save_to is not None:
        saved = report.archive()
        report.saved = saved.try_save(Path(save_to), report.layer or "network", report.notes)
        report.replay_options = saved.replay_options or report.replay_options
    return report


def run_guarded(
    case: NetworkCase, device: Wanted, plugins: Sequence[Path], isolated: bool, timeout: float
) -> NetworkReport:
    load_plugins(plugins)
    device = open_backend_device(device, timeout)
    plan = case.plan(device.description)
    # No kernel can crash the emulator, and it ends a launch by its steps and not by the clock.
    if not isolated or is_emulator(device):
        return run_network_case(case, device, plan)
    steps, begun = in_layer_order(plan), list[int]()
    with Pool(1) as pool, pool.borrow() as worker:
        try:
            report, failed = worker.call(
                _in_worker, case, device.identity, plugins, timeout=timeout, on_note=begun.append
            )
        except WorkerLost as lost:
            failed = begun[-1] if begun else len(steps)
            agreed = [step.layer for step in steps[:failed] if begun and step.output == step.layer]
            report = NetworkReport(case, str(device), plan, agreed, mishap=Mishap.of(lost))
    return dataclasses.replace(report, case=case, plan=plan, step=(*steps, None)[failed])


def _in_worker(case: NetworkCase, device: Identity, plugins: Sequence[Path]) -> tuple[NetworkReport, int]:
    """The report without its steps, which may hold a plugin's classes, and the index of the failing one."""
    load_plugins(plugins)
    report = run_network_case(case, device, on_step=note)
    bare = dataclasses.replace(report, plan=dataclasses.replace(report.plan, setup=(), steps=()), step=None)
    return bare, (*in_layer_order(report.plan), None).index(report.step)
