"""The tuned kernels of reorder: tiles in local memory for GPUs, and transposes in registers for CPUs."""

import functools
import math
from typing import Any

from clref.layouts.dtypes import UNPACKED
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.layout import Layout
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, Kernel, SupportKey, tuned_priority
from clref.opencl_backend.ops.digit_walk import Walk, WalkStep, as_param, walk_of
from clref.opencl_backend.ops.locate import has_gaps
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.memory import local_memory_obstacle

_CONVERTED = ("f32", "f16", "i8", "u8", "i32", "bf16")
UP_TO_32_BITS = tuple(dtype.name for dtype in UNPACKED if dtype.size_bits <= 32)
_TOO_RAGGED = "cuts these extents into tiles that end partly filled along too many axes"
_VECTOR_BITS = 128
_GROUP = 256
_LOCAL_WORDS = 8000
_TILE_BYTES, _GAPPED_TILE_BYTES = 16384, 8192
_CPU_TILE_BYTES = 65536
_BLOCK = 8


class _WalkKernel(Kernel[Reorder]):
    op = "reorder"

    @staticmethod
    def plan(source: Layout, target: Layout) -> Dispatch | str:
        raise NotImplementedError

    def validate(self, problem: Problem[Reorder], device: DeviceDescription) -> str | None:
        if problem.op.uses_mean(problem.inputs):
            return "cannot apply a mean"
        planned = self.plan(problem.input, problem.output)
        return planned if isinstance(planned, str) else None

    def dispatch(self, problem: Problem[Reorder], device: DeviceDescription) -> Dispatch:
        planned = self.plan(problem.input, problem.output)
        assert isinstance(planned, Dispatch)
        return planned


class ReorderTiled(_WalkKernel):
    name = "reorder_tiled"
    key = SupportKey(input_dtypes=_CONVERTED, output_dtypes=(*_CONVERTED, "bin"))

    def validate(self, problem: Problem[Reorder], device: DeviceDescription) -> str | None:
        return tile_obstacle(device) or super().validate(problem, device)

    def priority(self, problem: Problem[Reorder], device: DeviceDescription) -> float:
        return tuned_priority(problem, 3 if device.is_gpu else 7)

    @staticmethod
    def plan(source: Layout, target: Layout) -> Dispatch | str:
        return plan_tiles(source, target)


def tile_obstacle(device: DeviceDescription) -> str | None:
    return local_memory_obstacle(4 * _LOCAL_WORDS, device)


@functools.lru_cache(16)
def plan_tiles(source: Layout, target: Layout, order: str | None = None) -> Dispatch | str:
    """The launch of kernels/reorder_tiled.cl, or why there is none. `order` is as for `walk_of`."""
    walk = walk_of(source, target, order)
    if isinstance(walk, str):
        return walk
    source_bits, target_bits = source.dtype.size_bits, target.dtype.size_bits
    local_bits = max(8, target_bits)
    load = walk.widest_vector("source", _VECTOR_BITS // max(source_bits, local_bits))
    # A vector may reach past the last element, into the target's spare lanes, but not past the buffer.
    load = math.gcd(load, source.size_slots)
    store = walk.widest_vector("target", min(32, _VECTOR_BITS // target_bits))
    if target.dtype.is_packed and store < 32:
        return "writes the type bin only in whole 32-bit words, which these layouts do not allow"
    read_along, written_along = walk.order("source")[0], walk.order("target")[0]
    least = {read_along: load}
    least[written_along] = max(store, least.get(written_along, 0))
    # Unaligned stores cost most at the ends of a run, so then the target's runs are made the longer.
    is_unaligned = store < min(32, _VECTOR_BITS // target_bits)
    reads_ends = is_unaligned and has_gaps(target)
    tile_bytes = _GAPPED_TILE_BYTES if reads_ends and read_along != written_along else _TILE_BYTES
    elements = tile_bytes * 8 // max(source_bits, local_bits)
    sizes = walk.tile(elements, least, source_bits * (4 if is_unaligned else 1), local_bits)
    if not walk.bound(sizes):
        return _TOO_RAGGED
    params: dict[str, Any] = {
        **walk.params(sizes),
        **_through_local(walk, sizes, load, store, 32 // local_bits),
    }
    params["HAS_GAPS"] = int(reads_ends)
    if params["LOCAL_WORDS"] > _LOCAL_WORDS:
        return f"has {4 * _LOCAL_WORDS} bytes of local memory for a tile, and these layouts need more"
    return Dispatch((params["TILE_COUNT"] * _GROUP,), (_GROUP,), params, {"MAX_LOCAL_WORDS": _LOCAL_WORDS})


def _through_local(walk: Walk, sizes: list[int], load: int, store: int, per_word: int) -> dict[str, Any]:
    """How a tile lies in local memory: in the source's order, with one plane per element of a stored vector.

    Rows and planes are an odd number of words apart, so that neither side meets bank conflicts.
    """

    def skewed(elements: int) -> int:
        return (ceil_div(elements, per_word) | 1) * per_word

    reads, writes = walk.order("source"), walk.order("target")
    row_step = next((index for index in writes if index != reads[0]), None)
    planes = store if writes[0] != reads[0] else 1
    local, size = {}, 1
    for index in reads:
        size = skewed(size) if index == row_step else size
        local[index] = size
        size *= sizes[index] // (planes if index == writes[0] else 1)
    plane = skewed(size)

    def steps(order: list[int], side: str, vector: int) -> list[WalkStep]:
        """(radix, stride in the buffer, stride in local memory), counting whole vectors."""
        result = []
        for index in order:
            step = WalkStep(
                sizes[index], getattr(walk.steps[index], side), local[index], walk.steps[index].weights
            )
            if index == writes[0] and planes > 1:
                if side == "source":
                    result.append(step._replace(radix=planes, target=plane))
                result.append(step.times(planes, step.radix // planes)._replace(target=local[index]))
            else:
                result.append(step.times(vector, step.radix // vector) if index == order[0] else step)
        return result

    along = walk.steps[reads[0]].weights
    ragged = [counter for counter, (read, _) in enumerate(walk.limits) if along[counter] and read % load]
    return {
        "TILE_ELEMENTS": math.prod(sizes),
        "LOCAL_WORDS": planes * plane // per_word,
        "LOAD_WIDTH": load,
        "LOADS": as_param(steps(reads, "source", load)),
        "RAGGED_COUNTER": ragged[0] if ragged else -1,
        "STORE_WIDTH": store,
        "STORES": as_param(steps(writes, "target", store)),
        "STORE_STEP": plane if planes > 1 else 1,
    }


class ReorderBlocks(_WalkKernel):
    name = "reorder_blocks"
    key = SupportKey(input_dtypes=UP_TO_32_BITS, output_dtypes=UP_TO_32_BITS, different_types=False)

    def priority(self, problem: Problem[Reorder], device: DeviceDescription) -> float:
        return tuned_priority(problem, 9 if device.is_gpu else 3)

    @staticmethod
    @functools.lru_cache(16)
    def plan(source: Layout, target: Layout) -> Dispatch | str:
        walk = walk_of(source, target)
        if isinstance(walk, str):
            return walk
        # A block's rows are read and its columns written. If both run along one step, rows are just copied.
        along, writes, bits = walk.order("source")[0], walk.order("target"), source.dtype.size_bits
        walk.steps.append(WalkStep(1, 2**20, 2**20))
        across = next((index for index in writes if index != along), len(walk.steps) - 1)
        block = {index: min(_BLOCK, walk.steps[index].radix) for index in (along, across)}
        sizes = walk.tile(_CPU_TILE_BYTES * 8 // bits, block, bits, bits)
        sizes = [round_up(size, block.get(index, 1)) for index, size in enumerate(sizes)]
        if not walk.bound(sizes):
            return _TOO_RAGGED
        blocks = [walk.steps[i].times(block.get(i, 1), sizes[i] // block.get(i, 1)) for i in writes]
        params: dict[str, Any] = {
            **walk.params(sizes),
            "BLOCK_COUNT": math.prod([step.radix for step in blocks]),
            "BLOCKS": as_param(blocks),
            "ALONG": (block[along], *walk.steps[along][1:3], *walk.steps[along].weights),
            "ACROSS": (block[across], *walk.steps[across][1:3], *walk.steps[across].weights),
        }
        return Dispatch((params["TILE_COUNT"],), (1,), params)
