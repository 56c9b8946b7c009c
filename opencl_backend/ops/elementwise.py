"""The general kernels of activation, eltwise, scale and quantize."""

import dataclasses
from collections.abc import Sequence

from clref.layouts.ops.elementwise import ELTWISE_MODES, FUNCTIONS, Activation, Eltwise, Quantize, Scale
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, per_item
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription


def eltwise_params(op: Eltwise, index: int) -> dict[str, Param]:
    """For the step that takes in the input with this index."""
    factors = op.coefficients or (1.0,) * (index + 1)
    left = factors[0] if index == 1 else 1.0
    return {"MODE": ELTWISE_MODES.index(op.mode), "LEFT_FACTOR": left, "RIGHT_FACTOR": factors[index]}


class ActivationGeneral(Kernel[Activation]):
    name = "activation_general"
    op = "activation"
    key = EVERY_TYPE

    def params(self, problem: Problem[Activation], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        return {"FUNCTION": FUNCTIONS.index(op.function), "PARAMETER_A": op.a, "PARAMETER_B": op.b}


class EltwiseGeneral(Kernel[Eltwise]):
    name = "eltwise_general"
    op = "eltwise"
    key = EVERY_TYPE

    def dispatch(self, problem: Problem[Eltwise], device: DeviceDescription) -> Sequence[Dispatch]:
        op, roles, count = problem.op, list(problem.inputs), problem.output.count

        def step(index: int) -> Dispatch:
            params = {
                **eltwise_params(op, index),
                "IS_REAL": int(op.is_real(problem.inputs)),
                "IS_FIRST": int(index == 1),
                "IS_LAST": int(index == len(roles) - 1),
            }
            return dataclasses.replace(
                per_item(count, device, params),
                tensors={"LEFT": roles[0], "RIGHT": roles[index], "OUTPUT": "output"},
                scratch_bytes=8 * count if len(roles) > 2 else 0,
            )

        return [step(index) for index in range(1, len(roles))]


class ScaleGeneral(Kernel[Scale]):
    name = "scale_general"
    op = "scale"
    key = EVERY_TYPE


class QuantizeGeneral(Kernel[Quantize]):
    name = "quantize_general"
    op = "quantize"
    key = EVERY_TYPE

    def params(self, problem: Problem[Quantize], device: DeviceDescription) -> dict[str, Param]:
        return {"STEPS": float(problem.op.levels - 1)}
