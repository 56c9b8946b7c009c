"""The kernels of the index remappings. All but gather share one source, and so one shape-generic build."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from clref.layouts.ops.remapping import (
    BORDER_MODES,
    Border,
    Concatenation,
    Crop,
    Gather,
    Permute,
    Reshape,
    Tile,
)
from clref.layouts.problem import OpT, Problem
from clref.opencl_backend.build.boxes import concatenated
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, per_item
from clref.opencl_backend.build.kernel_macros import Param, quarters
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS


class _Remapping(Kernel[OpT]):
    """A subclass's `params` are only those in which it differs from a plain copy."""

    source = KERNELS / "remapping_general.cl"
    key = EVERY_TYPE

    def dispatch(self, problem: Problem[OpT], device: DeviceDescription) -> Dispatch | Sequence[Dispatch]:
        return [_copy(problem, device, "input", "output", self.params(problem, device))]


def _copy(
    problem: Problem[Any], device: DeviceDescription, source: str, walked: str, changes: dict[str, Param]
) -> Dispatch:
    rank = len(problem.output.shape)
    plain: dict[str, Param] = {
        "ORDER": tuple(range(rank)),
        "FROM": (0,) * rank,
        "TO": (0,) * rank,
        "EDGE": 0,
        "CONSTANT": (0,) * 4,
        "IN_C_ORDER": 0,
    }
    return dataclasses.replace(
        per_item(problem.layouts[walked].count, device, plain | changes),
        entry="remapping_general",
        tensors={"INPUT": source, "OUTPUT": "output", "WALKED": walked},
    )


class ConcatenationGeneral(_Remapping[Concatenation]):
    name = "concatenation_general"
    op = "concatenation"

    def dispatch(self, problem: Problem[Concatenation], device: DeviceDescription) -> Sequence[Dispatch]:
        return [
            _copy(problem, device, role, role, {"TO": start}) for role, start in concatenated(problem).items()
        ]


class CropGeneral(_Remapping[Crop]):
    name = "crop_general"
    op = "crop"

    def params(self, problem: Problem[Crop], device: DeviceDescription) -> dict[str, Param]:
        return {"FROM": problem.op.start(problem.input)}


class PermuteGeneral(_Remapping[Permute]):
    name = "permute_general"
    op = "permute"

    def params(self, problem: Problem[Permute], device: DeviceDescription) -> dict[str, Param]:
        return {"ORDER": tuple(map(problem.input.axes.index, problem.op.order))}


class ReshapeGeneral(_Remapping[Reshape]):
    name = "reshape_general"
    op = "reshape"

    def params(self, problem: Problem[Reshape], device: DeviceDescription) -> dict[str, Param]:
        return {"IN_C_ORDER": 1}


class BorderGeneral(_Remapping[Border]):
    name = "border_general"
    op = "border"

    def params(self, problem: Problem[Border], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        return {
            "FROM": tuple(-lower for lower, _ in op.widths(problem.input)),
            "EDGE": BORDER_MODES.index(op.mode),
            "CONSTANT": quarters(problem.input.dtype.bits_of(op.value)),
        }


class TileGeneral(_Remapping[Tile]):
    name = "tile_general"
    op = "tile"

    def params(self, problem: Problem[Tile], device: DeviceDescription) -> dict[str, Param]:
        return {"EDGE": BORDER_MODES.index("wrap")}


class GatherGeneral(Kernel[Gather]):
    name = "gather_general"
    op = "gather"
    key = EVERY_TYPE

    def params(self, problem: Problem[Gather], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        return {"AXIS": problem.input.axes.index(op.axis), "GATHERED": op.gathered_shape(problem.inputs)}
