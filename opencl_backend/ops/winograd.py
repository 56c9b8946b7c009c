"""The kernel of winograd."""

from clref.layouts.ops.winograd import TRANSFORMS, Winograd
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, per_item
from clref.opencl_backend.runtime.description import DeviceDescription


class WinogradGeneral(Kernel[Winograd]):
    name = "winograd_general"
    op = "winograd"
    key = EVERY_TYPE

    def validate(self, problem: Problem[Winograd], device: DeviceDescription) -> str | None:
        if problem.op.is_6x3 and "f64" not in device.features:
            return f"needs a device with f64 for the transform {problem.op.transform}"
        return None

    def dispatch(self, problem: Problem[Winograd], device: DeviceDescription) -> Dispatch:
        params = {"TRANSFORM": list(TRANSFORMS).index(problem.op.transform)}
        return per_item(problem.output.count, device, params, {"HAS_F64": int("f64" in device.features)})
