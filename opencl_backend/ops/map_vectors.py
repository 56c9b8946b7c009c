"""The tuned kernels of activation and eltwise, which move 128 bits at a time."""

import dataclasses

from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.elementwise import Activation, Eltwise
from clref.layouts.problem import OpT, Problem
from clref.opencl_backend.build.kernel import Dispatch, Kernel, SupportKey, per_item, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import locate
from clref.opencl_backend.ops.elementwise import ActivationGeneral, eltwise_params
from clref.opencl_backend.ops.weighted import FLOAT_NAMES
from clref.opencl_backend.runtime.description import DeviceDescription

_RUN_BYTES = 16


class _MapVectors(Kernel[OpT]):
    key = SupportKey(input_dtypes=FLOAT_NAMES, output_dtypes=FLOAT_NAMES)

    def validate(self, problem: Problem[OpT], device: DeviceDescription) -> str | None:
        if len(problem.inputs) > 2 or not all(layout.dtype.is_float for layout in problem.inputs.values()):
            return "takes at most two inputs, both floats"
        return locate.obstacle(problem.output)

    def priority(self, problem: Problem[OpT], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[OpT], device: DeviceDescription) -> Dispatch:
        output = problem.output
        roles = dict(zip(("LEFT", "RIGHT"), problem.op.role_names(2), strict=True))
        params = self.params(problem, device) | locate.slot_params(output)
        for name, role in roles.items():
            params[f"{name}_MIRRORS"] = int(role in problem.inputs and _mirrors(problem.inputs[role], output))
        params["HAS_GAPS"] = int(device.is_gpu and locate.has_gaps(output))
        launch = per_item(ceil_div(output.size_bytes, _RUN_BYTES), device, params)
        return dataclasses.replace(launch, tensors={**roles, "OUTPUT": "output"})


def _mirrors(operand: Layout, output: Layout) -> bool:
    """Whether every element has the same address in both."""
    left, right = ((t.dtype, t.format.digits, t.shape, t.lower, t.radices) for t in (operand, output))
    return left == right and not operand.format.swizzle


class ActivationVectors(_MapVectors[Activation], ActivationGeneral):
    name = "activation_vectors"


class EltwiseVectors(_MapVectors[Eltwise]):
    name = "eltwise_vectors"
    op = "eltwise"

    def params(self, problem: Problem[Eltwise], device: DeviceDescription) -> dict[str, Param]:
        return eltwise_params(problem.op, 1)
