"""The general kernels of reduce, softmax and mvn; kernels/rows.h reads the macros that they share."""

import math
from collections.abc import Sequence
from typing import TypeVar

from clref.layouts.ops.reductions import REDUCE_MODES, Mvn, Reduce, Reduction, Softmax, fraction_bits
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, per_item
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription

_ReductionT = TypeVar("_ReductionT", bound=Reduction)


def row_params(problem: Problem[_ReductionT]) -> dict[str, Param]:
    row, kept = problem.op.row_shape(problem.input), problem.op.kept_shape(problem.input)
    return {"ROW_SHAPE": row, "KEPT_SHAPE": kept, "TERMS": math.prod(row), "ROWS": math.prod(kept)}


class _PerRow(Kernel[_ReductionT]):
    def dispatch(
        self, problem: Problem[_ReductionT], device: DeviceDescription
    ) -> Dispatch | Sequence[Dispatch]:
        rows = math.prod(problem.op.kept_shape(problem.input))
        return per_item(rows, device, row_params(problem) | self.params(problem, device))


class ReduceGeneral(_PerRow[Reduce]):
    name = "reduce_general"
    op = "reduce"
    key = EVERY_TYPE

    def params(self, problem: Problem[Reduce], device: DeviceDescription) -> dict[str, Param]:
        return {
            "MODE": REDUCE_MODES.index(problem.op.mode),
            "IS_REAL": int(problem.op.is_real(problem.inputs)),
        }


class SoftmaxGeneral(_PerRow[Softmax]):
    name = "softmax_general"
    op = "softmax"
    key = EVERY_TYPE

    def params(self, problem: Problem[Softmax], device: DeviceDescription) -> dict[str, Param]:
        return {"ONE": 2.0 ** fraction_bits(math.prod(problem.op.row_shape(problem.input)))}


class MvnGeneral(_PerRow[Mvn]):
    name = "mvn_general"
    op = "mvn"
    key = EVERY_TYPE

    def params(self, problem: Problem[Mvn], device: DeviceDescription) -> dict[str, Param]:
        return {"NORMALIZE_VARIANCE": int(problem.op.normalize_variance), "EPSILON": problem.op.epsilon}
