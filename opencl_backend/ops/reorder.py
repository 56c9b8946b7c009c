"""The kernels of reorder."""

from clref.layouts.ops.reorder import MEAN_MODES, Reorder
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, by_nibble, per_item
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription


class ReorderGeneral(Kernel[Reorder]):
    name = "reorder_general"
    op = "reorder"
    key = EVERY_TYPE

    def dispatch(self, problem: Problem[Reorder], device: DeviceDescription) -> list[Dispatch]:
        return by_nibble(
            per_item(problem.output.count, device, self.params(problem, device)), problem.output.dtype
        )

    def params(self, problem: Problem[Reorder], device: DeviceDescription) -> dict[str, Param]:
        # An axis that the input lacks has extent 1 in the mean, so any coordinate will do for it.
        mean_axes = problem.inputs["mean"].axes if "mean" in problem.inputs else ""
        places = tuple(max(0, problem.input.axes.find(axis)) for axis in mean_axes)
        return {"MEAN_MODE": MEAN_MODES.index(problem.op.mean_mode), "MEAN_AXIS": places}
