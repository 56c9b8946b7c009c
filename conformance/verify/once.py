"""Run a spec's kernel once on given buffers, as when it stands in for a layer of a network."""

from collections.abc import Mapping

import numpy as np

from clref.conformance.core.allocation import inner
from clref.conformance.specs.config import make_launch, sizes_of
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.sweep import Station, on_capable_device
from clref.conformance.verify.buffers import guard_bytes_for
from clref.layouts.dtypes import Array
from clref.layouts.errors import LaunchError
from clref.layouts.layout import Layout
from clref.layouts.system.worker import WorkerLost
from clref.layouts.validate import checked_bytes
from clref.opencl_backend.runtime.discovery import Candidate


def run_kernel(
    spec: Spec, layouts: Mapping[str, Layout], buffers: Mapping[str, Array], device: str | int | None = None
) -> Array:
    """The output's bytes after one run in a worker process.

    Both mappings are by the spec's roles; `buffers` may leave out the output, which then starts as zeros.
    A crash, a hang, a refused launch and a write outside the output raise `LaunchError`.
    """
    sizes = sizes_of(spec, layouts)
    layouts = {role: layouts[role] for role in spec.tensors}
    launch, guard_bytes = make_launch(spec, layouts, sizes), guard_bytes_for(layouts)
    given = {"output": np.zeros(layouts["output"].size_bytes, np.uint8), **buffers}
    before = {
        role: np.pad(checked_bytes(given[role], each), guard_bytes, constant_values=0xFF)
        for role, each in layouts.items()
    }

    def run(chosen: Candidate | None) -> dict[str, Array]:
        with Station(spec.kernel, chosen, spec.timeout) as station:
            try:
                return next(station.load([launch], [layouts])).execute(before)
            except WorkerLost as lost:
                raise LaunchError(f"{spec.name} {'hung' if lost.hung else 'crashed'}: {lost}") from None

    after = on_capable_device(spec.kernel, device, run)
    output = inner(after["output"], guard_bytes).copy()
    inner(before["output"], guard_bytes)[:] = output
    for role in (role for role in layouts if not np.array_equal(before[role], after[role])):
        raise LaunchError(f"{spec.name} wrote {'outside its output' if role == 'output' else f'into {role}'}")
    return output
