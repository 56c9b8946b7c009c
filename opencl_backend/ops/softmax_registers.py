"""The tuned kernel of softmax, which reads a row once and keeps it in registers."""

import dataclasses
import math

from clref.layouts.integers import ceil_div, power_of_two
from clref.layouts.layout import Layout
from clref.layouts.ops.reductions import Softmax
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, SupportKey, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import exchange, locate
from clref.opencl_backend.ops.digit_walk import MAX_COUNTERS, Walk, as_param, box_of, walk_of
from clref.opencl_backend.ops.reductions import SoftmaxGeneral
from clref.opencl_backend.ops.weighted import FLOAT_NAMES
from clref.opencl_backend.runtime.description import DeviceDescription

_GROUP = 256
_USUAL_HELD, _MAX_HELD = 32, 112
_SECTOR_BYTES = 32


class SoftmaxRegisters(SoftmaxGeneral):
    name = "softmax_registers"
    key = SupportKey(input_dtypes=FLOAT_NAMES)

    def validate(self, problem: Problem[Softmax], device: DeviceDescription) -> str | None:
        return next((walk for walk in _walks(problem) if isinstance(walk, str)), None)

    def priority(self, problem: Problem[Softmax], device: DeviceDescription) -> float:
        return tuned_priority(problem, 5)

    def dispatch(self, problem: Problem[Softmax], device: DeviceDescription) -> list[Dispatch]:
        across, along = _walks(problem)
        assert isinstance(across, Walk) and isinstance(along, Walk)
        rows, terms = (math.prod([step.radix for step in walk.steps]) for walk in (across, along))
        group = _GROUP if device.is_gpu else 32
        lanes, split = _sharing(across, along, terms, group, _SECTOR_BYTES // problem.input.dtype.size_bytes)
        chunks = 1 if terms <= split * _MAX_HELD else ceil_div(terms, split * _USUAL_HELD)
        params: dict[str, Param] = {
            **self.params(problem, device),
            "SOURCE_START": along.source_start,
            "TARGET_START": along.target_start,
            "COUNTERS": max(len(across.limits), len(along.limits)),
            **{"TILES": as_param(across.steps), "TILE_COUNT": rows, "TILE_LIMIT": _limits(across)},
            **{"TERMS": as_param(along.steps), "TERM_COUNT": terms, "TERM_LIMIT": _limits(along)},
            **{"LANES": lanes, "SPLIT": split, "FAN": 1 << (split.bit_length() - 1) // 2},
            **{"CHUNKS": chunks, "HELD": ceil_div(terms, split * chunks)},
            **_gaps(problem.output, device),
        }
        last = Dispatch(
            (ceil_div(rows, group // split) * chunks * group,),
            (group,),
            {**params, "PASS": 2},
            {"GROUP": group, "MAX_HELD": _MAX_HELD, "EXCHANGES": 0},
            scratch_bytes=16 * rows * chunks if chunks > 1 else 0,
        )
        if exchange.pays(chunks, device):
            return exchange.launches(last, folds=2, posts=3 * rows * chunks, device=device)
        earlier = (0, 1) if chunks > 1 else ()
        return [*(dataclasses.replace(last, params={**params, "PASS": each}) for each in earlier), last]


def _sharing(across: Walk, along: Walk, terms: int, group: int, sector: int) -> tuple[int, int]:
    """How many neighbouring items take neighbouring terms, and how many share a row. Both are powers of 2.

    Neighbouring items should fill at least a sector: with terms, or else with rows.
    """
    innermost, split = along.steps[0], power_of_two(ceil_div(terms, _USUAL_HELD))
    if innermost.radix == 1 or (across.steps[0].radix > 1 and across.steps[0].target < innermost.target):
        return 1, min(split, group // min(sector, power_of_two(across.steps[0].radix)))
    is_block = innermost.radix in (16, 32)
    lanes = min(power_of_two(innermost.radix), 32 if is_block or innermost.radix >= 256 else sector)
    return lanes, min(max(split, lanes), group)


def _walks(problem: Problem[Softmax]) -> list[Walk | str]:
    """The walk over the first elements of the rows, and the walk along one row."""
    shapes = problem.op.kept_shape(problem.input), problem.op.row_shape(problem.input)
    if problem.input.format.image or problem.output.format.image:
        return ["takes no image formats"]
    return [walk_of(box_of(problem.input, shape), box_of(problem.output, shape)) for shape in shapes]


def _gaps(output: Layout, device: DeviceDescription) -> dict[str, Param]:
    innermost = output.format.digits[-1]
    first = output.padding(innermost.axes)[0]
    run = (output.radices[-1], first, first + output.extent(innermost.axes) - 1)
    return {"HAS_GAPS": int(device.is_gpu and locate.has_gaps(output) and not innermost.modulus), "RUN": run}


def _limits(walk: Walk) -> tuple[int, ...]:
    """A counter that the walk does not use stays at 0."""
    return (*(read for read, _ in walk.limits), *[1] * MAX_COUNTERS)[:MAX_COUNTERS]
