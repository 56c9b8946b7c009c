"""The kernels of broadcast."""

from clref.layouts.integers import ceil_div
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.problem import Problem
from clref.opencl_backend.description import DeviceDescription
from clref.opencl_backend.kernel import Dispatch, Kernel, SupportKey, per_item, tuned_priority
from clref.opencl_backend.macros import Param

_BYTES_PER_ITEM = 64


class BroadcastGeneral(Kernel[Broadcast]):
    name = "broadcast_general"
    op = "broadcast"

    def params(self, problem: Problem[Broadcast], device: DeviceDescription) -> dict[str, Param]:
        return {"INPUT_ORDER": problem.op.input_order}


class BroadcastVectors(BroadcastGeneral):
    name = "broadcast_vectors"
    key = SupportKey(input_dtypes=("f32", "f16", "i8", "u8", "i32"))

    def validate(self, problem: Problem[Broadcast], device: DeviceDescription) -> str | None:
        format = problem.output.format
        is_simple = not format.swizzle and len(format.lines) == len(format.axes)
        return None if is_simple else f"cannot follow the swizzled or merged axes of {format}"

    def priority(self, problem: Problem[Broadcast], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[Broadcast], device: DeviceDescription) -> Dispatch:
        output = problem.output
        digits = [len(output.radices)]
        for digit, radix in zip(reversed(output.format.digits), reversed(output.radices), strict=True):
            digits += [radix, output.axes.index(digit.axes), digit.divisor]
        params: dict[str, Param] = {
            "SLOTS": output.size_elements,
            "LOWER": output.lower,
            "DIGITS": tuple(digits),
        }
        items = ceil_div(output.size_bytes, _BYTES_PER_ITEM)
        return per_item(items, device, {**self.params(problem, device), **params})
