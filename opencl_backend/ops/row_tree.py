"""The tuned kernels of reduce and mvn, in which a work-group's items share the pairwise fold of each row."""

import math
from typing import Any, NamedTuple

from clref.layouts.integers import ceil_div, power_of_two
from clref.layouts.layout import Layout
from clref.layouts.ops.reductions import Mvn, Reduce
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, Kernel, SupportKey, gpu_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops import exchange, locate
from clref.opencl_backend.ops.reductions import MvnGeneral, ReduceGeneral, row_params
from clref.opencl_backend.ops.weighted import FLOAT_NAMES
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.memory import local_memory_obstacle

_GROUP = 256
_USUAL_HELD, _MAX_HELD = 32, 112
_FAN = 16
_LOCAL_WORDS = 8000
_SECTOR_BYTES, _VECTOR_BYTES = 32, 16
_STRIDED_RUN = 8


class Sharing(NamedTuple):
    """How items share rows, in the words of kernels/row_tree.h. All but `pieces` are powers of 2."""

    group: int
    lanes: int
    split: int
    run: int
    pieces: int

    @property
    def level_starts(self) -> list[int]:
        """Where the second and third level of a row's tree start in local memory, and where the tree ends."""
        starts, count = [0], self.pieces * self.split
        for _ in range(3):
            starts.append(starts[-1] + count + count // 32)
            count = ceil_div(count, _FAN)
        # An odd size puts neighbouring rows in different banks.
        return [starts[1], starts[2], starts[3] | 1]

    @property
    def fits(self) -> bool:
        words = self.group // self.split * self.level_starts[-1]
        return words <= _LOCAL_WORDS and self.pieces * self.split <= _FAN**3


class _RowTree(Kernel[Any]):
    key = SupportKey(input_dtypes=FLOAT_NAMES)
    writes_rows: bool
    """Whether the output has an element for each term."""

    def folds(self, op: Any) -> int:
        raise NotImplementedError

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        if reason := local_memory_obstacle(4 * _LOCAL_WORDS, device) or locate.obstacle(problem.input):
            return reason
        return locate.obstacle(problem.output) if self.writes_rows else None

    def priority(self, problem: Problem[Any], device: DeviceDescription) -> float:
        return gpu_priority(problem, device, 5)

    def dispatch(self, problem: Problem[Any], device: DeviceDescription) -> list[Dispatch]:
        source, row = problem.input, problem.op.row_shape(problem.input)
        walked = [source, problem.output] if self.writes_rows else [source]
        width = min(_vector_width(layout, row) for layout in walked)
        digits = _row_digits(source, problem.op.kept_shape(source))
        slots = math.prod([radix for radix, _, _ in digits])
        sharing = _share(source, row, width, digits, _GROUP if device.is_gpu else 32)
        chunks = ceil_div(math.prod(row), sharing.pieces * sharing.split * sharing.run)
        folds = self.folds(problem.op)
        params: dict[str, Param] = {
            **self.params(problem, device),
            **row_params(problem),
            **locate.digit_params(digits, walked[-1]),
            **dict(zip(("SECOND_LEVEL", "THIRD_LEVEL", "TREE_WORDS"), sharing.level_starts, strict=True)),
            **{"LANES": sharing.lanes, "SPLIT": sharing.split, "RUN": sharing.run, "PIECES": sharing.pieces},
            **{"INPUT_PITCH": _pitch(source, row), "OUTPUT_PITCH": _pitch(walked[-1], row), "WIDTH": width},
            **{"CHUNKS": chunks, "CHUNK_RUN": power_of_two(ceil_div(chunks, sharing.split))},
            **{"ROW_SLOTS": slots, "FOLDS": folds},
        }
        defines = {
            "GROUP": sharing.group,
            "MAX_HELD": _MAX_HELD,
            "MAX_LOCAL_WORDS": _LOCAL_WORDS,
            "EXCHANGES": 0,
        }
        launches = []
        for each in range(0 if chunks > 1 else folds, folds + 1):
            launched = chunks if each < folds or self.writes_rows else 1
            groups = ceil_div(slots, sharing.group // sharing.split) * launched
            launches.append(
                Dispatch(
                    (groups * sharing.group,),
                    (sharing.group,),
                    {**params, "PASS": each, "LAUNCHED_CHUNKS": launched},
                    defines,
                    scratch_bytes=4 * folds * slots * chunks if chunks > 1 else 0,
                )
            )
        if self.writes_rows and exchange.pays(chunks, device):
            return exchange.launches(launches[-1], folds, folds * slots * chunks, device)
        return launches


class ReduceTree(_RowTree, ReduceGeneral):
    name = "reduce_tree"
    writes_rows = False

    def folds(self, op: Reduce) -> int:
        return 2 if op.mode == "log_sum_exp" else 1


class MvnTree(_RowTree, MvnGeneral):
    name = "mvn_tree"
    writes_rows = True

    def folds(self, op: Mvn) -> int:
        return 2 if op.normalize_variance else 1


def _share(
    source: Layout, row: tuple[int, ...], width: int, digits: list[tuple[int, int, int]], group: int
) -> Sharing:
    """Neighbouring items should fill at least a sector: with terms, or else with rows."""
    terms, sector = math.prod(row), _SECTOR_BYTES // source.dtype.size_bytes
    split = min(power_of_two(ceil_div(terms, _USUAL_HELD)), group)
    moving = [digit for digit in source.format.digits if source.extent(digit.axes) > digit.divisor]
    if moving and row[source.axes.index(moving[-1].axes)] > 1:
        together = min(power_of_two(ceil_div(moving[-1].modulus or terms, width)), group)
        split = max(split, min(together, sector))
        lanes, run = min(together, split), width
    else:
        split = min(split, group // min(sector, power_of_two(digits[0][0])))
        lanes, run = 1, max(width, min(_STRIDED_RUN, power_of_two(terms)))
    held = ceil_div(terms, split) if terms <= split * _MAX_HELD else _USUAL_HELD
    while not (sharing := Sharing(group, lanes, split, run, ceil_div(held, run))).fits:
        run *= 2
    return sharing


def _row_digits(source: Layout, kept: tuple[int, ...]) -> list[tuple[int, int, int]]:
    """The digits that number the rows in the order of memory, for `locate.digit_params`."""
    digits = []
    for axis, divisor, modulus in reversed(source.format.digits):
        place = source.axes.index(axis)
        if (radix := min(ceil_div(kept[place], divisor), modulus or kept[place])) > 1:
            digits.append((radix, place, divisor))
    return digits or [(1, 0, 1)]


def _pitch(layout: Layout, row: tuple[int, ...]) -> int:
    """The step in memory from each term of a row to the next, or 0 if it varies."""
    pitch, inner = 0, 1
    for axis, extent in zip(reversed(layout.axes), reversed(row), strict=True):
        if extent > 1:
            first, *others = layout.format.lines[axis]
            pitch = pitch or layout.strides[first]
            if others or layout.strides[first] != pitch * inner:
                return 0
            inner *= extent
    return pitch


def _vector_width(layout: Layout, row: tuple[int, ...]) -> int:
    """How many neighbouring terms always lie together and aligned."""
    most = _VECTOR_BYTES // layout.dtype.size_bytes
    reduced = [axis for axis, extent in zip(layout.axes, row, strict=True) if extent > 1]
    if _pitch(layout, row) == 1:
        digits = zip(layout.format.digits, layout.strides, layout.radices, strict=True)
        steps = [stride for digit, stride, radix in digits if radix > 1 and digit.axes not in reduced]
        return math.gcd(most, math.prod(row), layout.offset(), *steps)
    axis, divisor, _ = layout.format.digits[-1]
    if reduced[-1:] != [axis] or divisor > 1:
        return 1
    return math.gcd(most, layout.radices[-1], layout.extent(axis), layout.padding(axis)[0])
