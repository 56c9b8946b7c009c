"""The kernels of broadcast."""

from clref.layouts.integers import ceil_div
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import (
    EVERY_TYPE,
    Dispatch,
    Kernel,
    SupportKey,
    per_item,
    tuned_priority,
)
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import locate
from clref.opencl_backend.ops.reorder_tiles import UP_TO_32_BITS
from clref.opencl_backend.runtime.description import DeviceDescription

_BYTES_PER_ITEM = 64


class BroadcastGeneral(Kernel[Broadcast]):
    name = "broadcast_general"
    op = "broadcast"
    key = EVERY_TYPE

    def params(self, problem: Problem[Broadcast], device: DeviceDescription) -> dict[str, Param]:
        return {"INPUT_ORDER": problem.op.input_order}


class BroadcastVectors(BroadcastGeneral):
    name = "broadcast_vectors"
    key = SupportKey(input_dtypes=UP_TO_32_BITS)

    def validate(self, problem: Problem[Broadcast], device: DeviceDescription) -> str | None:
        return locate.obstacle(problem.output)

    def priority(self, problem: Problem[Broadcast], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[Broadcast], device: DeviceDescription) -> Dispatch:
        params = {**self.params(problem, device), **locate.slot_params(problem.output)}
        return per_item(ceil_div(problem.output.size_bytes, _BYTES_PER_ITEM), device, params)
