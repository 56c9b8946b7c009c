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
_USUAL_HELD, _LONG_HELD, _MAX_HELD = 32, 40, 112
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
        terms, sector = _count(along), _SECTOR_BYTES // problem.input.dtype.size_bytes
        group = _GROUP if device.is_gpu else 32
        lanes, split = _sharing(across, along, terms, group, sector)
        chunks = 1 if terms <= split * _MAX_HELD else ceil_div(terms, split * _LONG_HELD)
        # The reads beside a gap take as many registers again as the terms.
        has_gaps = device.is_gpu and terms <= split * _USUAL_HELD and _has_gaps(problem.output)
        idle_rows = _walk_through_gaps(across, problem.output) if has_gaps else 0
        rows, innermost = _count(across), problem.output.format.digits[-1].axes
        params: dict[str, Param] = {
            **self.params(problem, device),
            "SOURCE_START": along.source_start,
            "TARGET_START": along.target_start,
            "COUNTERS": max(len(across.limits), len(along.limits)),
            **{"TILES": as_param(across.steps), "TILE_COUNT": rows, "TILE_LIMIT": _limits(across)},
            **{"TERMS": as_param(along.steps), "TERM_COUNT": terms, "TERM_LIMIT": _limits(along)},
            **{"LANES": lanes, "SPLIT": split, "FAN": 1 << (split.bit_length() - 1) // 2},
            **{"CHUNKS": chunks, "HELD": ceil_div(terms, split * chunks)},
            **{"LINE": _line(problem.output), "IDLE_ROWS": idle_rows},
            "ROWS_RUN_ALONG_LINES": int(innermost in problem.op.reduced_axes(problem.input)),
        }
        last = Dispatch(
            (ceil_div(idle_rows + rows, group // split) * chunks * group,),
            (group,),
            {**params, "PASS": 2},
            {"GROUP": group, "MAX_HELD": _MAX_HELD, "EXCHANGES": 0, "HAS_GAPS": int(has_gaps)},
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
    boxes = [(box_of(problem.input, shape), box_of(problem.output, shape)) for shape in shapes]
    return [walk_of(source, target, fills_lanes=False) for source, target in boxes]


def _count(walk: Walk) -> int:
    return math.prod([step.radix for step in walk.steps])


def _has_gaps(output: Layout) -> bool:
    return locate.has_gaps(output) and not output.format.digits[-1].modulus


def _line(output: Layout) -> tuple[int, int, int]:
    """The pitch of the innermost runs of the output, and where their data begins and ends."""
    axis = output.format.digits[-1].axes
    lower = output.padding(axis)[0]
    return output.radices[-1], lower, lower + output.extent(axis) - 1


def _walk_through_gaps(across: Walk, output: Layout) -> int:
    """Where rows lie side by side, add an idle row for each slot of a narrow gap. Groups then meet at the
    edges of sectors, if the launch begins with as many idle rows as this returns.
    """
    step, (pitch, first, last) = across.steps[0], _line(output)
    sector = _SECTOR_BYTES // output.dtype.size_bytes
    is_line = step.target == 1 and step.radix > 1 and step.radix == last - first + 1
    sizes = [pitch, *[1] * (len(across.steps) - 1)]
    if not is_line or pitch - step.radix > sector or not across.bound(sizes):
        return 0
    across.steps[0] = across.steps[0]._replace(radix=pitch)
    return across.target_start % sector


def _limits(walk: Walk) -> tuple[int, ...]:
    """A counter that the walk does not use stays at 0."""
    return (*(read for read, _ in walk.limits), *[1] * MAX_COUNTERS)[:MAX_COUNTERS]
