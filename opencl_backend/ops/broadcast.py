"""The kernels of broadcast."""

from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem
from clref.opencl_backend.description import DeviceDescription
from clref.opencl_backend.kernel import Kernel
from clref.opencl_backend.macros import Param


class BroadcastGeneral(Kernel[Broadcast]):
    name = "broadcast_general"
    op = "broadcast"

    def params(self, problem: Problem[Broadcast], device: DeviceDescription) -> dict[str, Param]:
        return {"INPUT_ORDER": problem.op.input_order}
