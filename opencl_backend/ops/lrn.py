"""The kernels of lrn."""

import math

from clref.layouts.integers import ceil_div
from clref.layouts.ops.lrn import Lrn
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import EVERY_TYPE, Dispatch, Kernel, per_item, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.runtime.description import DeviceDescription

_MAX_HELD = 128


class LrnGeneral(Kernel[Lrn]):
    name = "lrn_general"
    op = "lrn"
    key = EVERY_TYPE

    def params(self, problem: Problem[Lrn], device: DeviceDescription) -> dict[str, Param]:
        op = problem.op
        window = {"ACROSS": int(op.is_across), "SIZE": op.size, "REACH_BACK": op.reach_back}
        dividers = dict(zip(("DIVIDER", "LAST_DIVIDER"), op.dividers, strict=True))
        return {**window, **dividers, "ALPHA": op.alpha, "BETA": op.beta, "K": op.k}


class LrnRegisters(LrnGeneral):
    name = "lrn_registers"

    def validate(self, problem: Problem[Lrn], device: DeviceDescription) -> str | None:
        too_large = _held(problem.op, (1, 1, 1, 1)) > _MAX_HELD
        return f"holds windows of at most {_MAX_HELD} values in registers" if too_large else None

    def priority(self, problem: Problem[Lrn], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def tile(self, problem: Problem[Lrn]) -> tuple[int, ...]:
        """Outputs per work-item along b, f, y and x: a run along the window where memory allows."""
        fastest = problem.input.format.digits[-1].axes[-1]
        wanted = {"f": 8} if problem.op.is_across else {"y": 8}
        if fastest == "f":
            wanted = {"x": 8} if problem.op.is_across else {"y": 2, "x": 4}
        tile = tuple(min(wanted.get(axis, 1), problem.input.extent(axis)) for axis in "bfyx")
        while _held(problem.op, tile) > _MAX_HELD:
            tile = tuple(ceil_div(size, 2) for size in tile)
        return tile

    def dispatch(self, problem: Problem[Lrn], device: DeviceDescription) -> Dispatch:
        tile, source = self.tile(problem), problem.input
        inner_first = dict.fromkeys(axis for digit in source.format.digits[::-1] for axis in digit.axes[::-1])
        items = math.prod(map(ceil_div, source.shape, tile))
        params: dict[str, Param] = {
            "TILE": tile,
            "ORDER": tuple(map("bfyx".index, inner_first)),
            "ITEMS": items,
            "HELD_COUNT": _held(problem.op, tile),
        }
        return per_item(items, device, {**self.params(problem, device), **params}, {"MAX_HELD": _MAX_HELD})


def _held(op: Lrn, tile: tuple[int, ...]) -> int:
    halo = (0, op.size - 1, 0, 0) if op.is_across else (0, 0, op.size - 1, op.size - 1)
    return math.prod(size + extra for size, extra in zip(tile, halo, strict=True))
