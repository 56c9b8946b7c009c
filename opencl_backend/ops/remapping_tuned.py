"""The tuned kernels of the remappings. A permute, a crop and each part of a concatenation is a reorder."""

import dataclasses
from typing import Any

from clref.layouts.integers import ceil_div
from clref.layouts.ops.remapping import Concatenation, Crop, Permute
from clref.layouts.problem import OpT, Problem
from clref.opencl_backend.build.boxes import concatenated
from clref.opencl_backend.build.kernel import Dispatch, Kernel, SupportKey, gpu_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import locate
from clref.opencl_backend.ops.digit_walk import box_of
from clref.opencl_backend.ops.remapping import BorderGeneral, CropGeneral
from clref.opencl_backend.ops.reorder_tiles import UP_TO_32_BITS, plan_tiles, tile_obstacle
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS

_KEY = SupportKey(input_dtypes=UP_TO_32_BITS)
_RUN_BYTES, _RUNS = 16, 2
_MOST_PARTS = 4


class _Tiled(Kernel[OpT]):
    source = KERNELS / "reorder_tiled.cl"
    key = _KEY

    def plans(self, problem: Problem[OpT]) -> dict[str, Dispatch | str]:
        """For each input, its launch or why there is none."""
        raise NotImplementedError

    def validate(self, problem: Problem[OpT], device: DeviceDescription) -> str | None:
        reasons = (plan for plan in self.plans(problem).values() if isinstance(plan, str))
        return tile_obstacle(device) or next(reasons, None)

    def priority(self, problem: Problem[OpT], device: DeviceDescription) -> float:
        return gpu_priority(problem, device, 3)

    def dispatch(self, problem: Problem[OpT], device: DeviceDescription) -> list[Dispatch]:
        launches = []
        for role, plan in self.plans(problem).items():
            assert isinstance(plan, Dispatch)
            tensors = {"INPUT": role, "MEAN": "mean", "OUTPUT": "output"}
            launches.append(dataclasses.replace(plan, entry="reorder_tiled", tensors=tensors))
        return launches


class PermuteTiled(_Tiled[Permute]):
    name = "permute_tiled"
    op = "permute"

    def plans(self, problem: Problem[Permute]) -> dict[str, Dispatch | str]:
        return {"input": plan_tiles(problem.input, problem.output, problem.op.order)}


class CropTiled(_Tiled[Crop]):
    name = "crop_tiled"
    op = "crop"

    def plans(self, problem: Problem[Crop]) -> dict[str, Dispatch | str]:
        kept = box_of(problem.input, problem.output.shape, problem.op.start(problem.input))
        return {"input": plan_tiles(kept, problem.output, kept.axes)}


class ConcatenationTiled(_Tiled[Concatenation]):
    name = "concatenation_tiled"
    op = "concatenation"

    def plans(self, problem: Problem[Concatenation]) -> dict[str, Dispatch | str]:
        corners = concatenated(problem)
        return {
            role: plan_tiles(layout, box_of(problem.output, layout.shape, corners[role]), layout.axes)
            for role, layout in problem.inputs.items()
        }


class _Vectors(Kernel[Any]):
    """The host's side of kernels/output_runs.h."""

    key = _KEY

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        return locate.obstacle(problem.output)

    def priority(self, problem: Problem[Any], device: DeviceDescription) -> float:
        return gpu_priority(problem, device, 5)

    def dispatch(self, problem: Problem[Any], device: DeviceDescription) -> Dispatch:
        group = 256 if device.is_gpu else 32
        return Dispatch(
            (ceil_div(problem.output.size_bytes, group * _RUNS * _RUN_BYTES) * group,),
            (group,),
            self.params(problem, device) | locate.slot_params(problem.output),
            {"GROUP": group, "RUNS": _RUNS},
            entry="output_runs",
        )


class CropVectors(_Vectors, CropGeneral):
    name = "crop_vectors"
    source = KERNELS / "remapping_vectors.cl"

    def params(self, problem: Problem[Crop], device: DeviceDescription) -> dict[str, Param]:
        return {**super().params(problem, device), "EDGE": 0, "CONSTANT": (0,) * 4}


class BorderVectors(_Vectors, BorderGeneral):
    name = "border_vectors"
    source = KERNELS / "remapping_vectors.cl"


class ConcatenationVectors(_Vectors):
    name = "concatenation_vectors"
    op = "concatenation"

    def validate(self, problem: Problem[Concatenation], device: DeviceDescription) -> str | None:
        if len(problem.inputs) > _MOST_PARTS:
            return f"takes up to {_MOST_PARTS} inputs"
        return super().validate(problem, device)

    def priority(self, problem: Problem[Concatenation], device: DeviceDescription) -> float:
        output = problem.output
        keeps_format = all(part.format == output.format for part in problem.inputs.values())
        # Finding each element's part costs time, unless it is spread over enough bytes. But tiles are slow
        # where each part has only a short piece of every run of memory.
        is_cheap = len(problem.inputs) <= output.dtype.size_bytes
        beats_tiles = is_cheap or output.format.digits[-1].axes == problem.op.axis
        return gpu_priority(problem, device, 2 if keeps_format and beats_tiles else 5)

    def params(self, problem: Problem[Concatenation], device: DeviceDescription) -> dict[str, Param]:
        axis = problem.output.axes.index(problem.op.axis)
        return {"AXIS": axis, "START": tuple(corner[axis] for corner in concatenated(problem).values())}

    def dispatch(self, problem: Problem[Concatenation], device: DeviceDescription) -> Dispatch:
        parts = {f"PART{n}": role for n, role in enumerate(problem.op.role_names(_MOST_PARTS))}
        return dataclasses.replace(super().dispatch(problem, device), tensors={**parts, "OUTPUT": "output"})
