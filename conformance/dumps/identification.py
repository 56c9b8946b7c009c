"""Find the type, format and padding under which a buffer holds a known tensor."""

import dataclasses
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clref.conformance.dumps.candidates import (
    Guess,
    choose_probes,
    find_guesses,
    find_readings,
    formats_of_rank,
    is_likely,
)
from clref.conformance.dumps.chunks import chunks
from clref.conformance.dumps.padding_search import MAX_FEATURES, MAX_SPATIAL
from clref.conformance.dumps.reading import read_dump
from clref.conformance.dumps.source import Binary, PathLike, about, read_source
from clref.conformance.dumps.text import Text
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import U8, Array, data_type, is_real
from clref.layouts.errors import InputError
from clref.layouts.format import MAX_RANK, Format
from clref.layouts.integers import whole
from clref.layouts.layout import Layout
from clref.layouts.spellings.translation import same_bytes
from clref.layouts.tables import columns
from clref.reference.packing import unpack

MAX_CANDIDATES = 2000
_MAX_COMPARED_ELEMENTS = 300_000_000
_NEAR_MATCHES = 8
_SHOWN = 20


class Match(NamedTuple):
    layout: Layout | None
    """Unpacks the buffer to the truth as given. None if no digits express the exchange of axes."""
    stored_as: Layout
    """The known layout that holds `truth.transpose(order)`."""
    order: tuple[int, ...]
    equal: float
    close: float
    """The shares of the elements that are equal, and that are at least close."""
    remarks: tuple[str, ...]
    rank: int = 1
    """Candidates that score the same have the same rank."""

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"layout": self.layout and str(self.layout), "stored_as": str(self.stored_as)}


@dataclass(frozen=True)
class Identification:
    candidates: tuple[Match, ...]
    """Best first."""
    notes: tuple[str, ...]
    is_telling: bool
    """False if the truth is all zero, as padding and fresh memory are too."""

    @property
    def matches(self) -> list[Layout]:
        """The layouts under which every element is equal."""
        return [each.layout for each in self.candidates if each.layout and each.equal == 1]

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def verdict(self) -> str:
        if not self.is_telling:
            return "inconclusive"
        return "pass" if any(each.equal == 1 for each in self.candidates) else "fail"

    def to_dict(self) -> dict[str, Any]:
        matches = list(map(str, self.matches))
        candidates = [each.to_dict() for each in self.candidates]
        return {"verdict": self.verdict, "matches": matches, "candidates": candidates, "notes": self.notes}

    def __str__(self) -> str:
        exact = sum(each.equal == 1 for each in self.candidates)
        headings = {0: "no layout holds the tensor exactly", 1: "one layout holds the tensor exactly"}
        lines = [headings.get(exact, f"a tie: {exact} layouts hold the tensor exactly")]
        ranks = [each.rank for each in self.candidates]
        rows = [
            (
                f"={rank}" if ranks.count(rank) > 1 else rank,
                layout or stored,
                _share(equal),
                _share(close),
                "; ".join(remarks),
            )
            for layout, stored, _, equal, close, remarks, rank in self.candidates[:_SHOWN]
        ]
        lines += columns([("rank", "layout", "equal", "close", ""), *rows], left=5) if rows else []
        if len(ranks) > _SHOWN:
            lines.append(f"and {len(ranks) - _SHOWN} more, which --json lists")
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def _share(share: float) -> str:
    return "100%" if share == 1 else f"{min(share, 0.999):.1%}"


def identify(buffer: Any, truth: Any, *, max_padding: int = 3) -> Identification:
    """Find the layouts under which `buffer` holds `truth`, as `clref identify` does.

    `buffer` is bytes or an array, and `truth` is the tensor as an array in logical order.

    >>> from clref import pack
    >>> truth = np.arange(2 * 17 * 3 * 5, dtype=np.float32).reshape(2, 17, 3, 5)
    >>> identify(pack(truth, "f32:b_fs_yx_fsv16:2x17x3x5:x=1+2"), truth).matches
    [Layout.parse('f32:b_fs_yx_fsv16:2x17x3x5:x=1+2')]
    """
    if isinstance(buffer, bytes | bytearray | memoryview):
        buffer = np.frombuffer(bytes(buffer), np.uint8)
    if not isinstance(buffer, np.ndarray) or not is_real(buffer.dtype):
        raise InputError(f"a buffer is bytes or a numeric NumPy array, not {type(buffer).__name__}")
    return _search(np.ascontiguousarray(buffer).reshape(-1).view(np.uint8), truth, False, max_padding)


def identify_files(path: PathLike, truth_path: PathLike, *, max_padding: int = 3) -> Identification:
    """`identify` for a raw buffer, a dump or a .npy file. What a header or a name claims is not used."""
    truth = read_dump(truth_path).array
    with about(path):
        source = read_source(path)
    if isinstance(source, Text):
        return _search(source.values, truth, True, max_padding)
    return identify(source.content if isinstance(source, Binary) else source, truth, max_padding=max_padding)


def _search(content: Array, truth: Any, is_text: bool, max_padding: int) -> Identification:
    try:
        truth = np.ascontiguousarray(truth)
    except ValueError:
        raise InputError("the truth is ragged; give a rectangular array") from None
    if not is_real(truth.dtype) or truth.size == 0 or truth.ndim > MAX_RANK:
        raise InputError(f"the truth must hold real numbers in at most {MAX_RANK} axes, and not be empty")
    if whole(max_padding, "the most padding", 0) > MAX_SPATIAL:
        raise InputError(f"up to {MAX_SPATIAL} of padding per side can be searched, not {max_padding}")
    notes = ["text has six decimals and no type, so equal means equal as printed"] if is_text else []
    if truth.ndim < 4:
        notes.append("the truth has fewer than four axes, so extents of 1 were appended")
        truth = truth.reshape(truth.shape + (1,) * (4 - truth.ndim))
    readings, probes = find_readings(content, truth, is_text), choose_probes(truth)
    budget = max(2 * _NEAR_MATCHES, min(MAX_CANDIDATES, _MAX_COMPARED_ELEMENTS // truth.size))
    found: list[Match] = []
    near: list[Guess] = []
    for orders, most, tail in _stages(truth.ndim, max_padding):
        stage = (guess for order in orders for guess in find_guesses(readings, probes, order, most, tail))
        for guess in stage:
            if guess.equal < 1:
                near.append(guess)
            elif len(found) < budget:
                found.append(_compare(guess))
            else:
                notes.append(f"the search stopped after {budget} layouts that fit; a more varied truth helps")
                break
        if len(found) == budget or any(each.equal == 1 for each in found):
            break
    else:
        notes.append(
            f"searched {len(formats_of_rank(truth.ndim))} formats, exchanged axes, a longer allocation, "
            f"and up to {max_padding} of padding per side on z, y and x (see --max-padding) or any on f"
        )
    exact = _without_twins([each for each in found if each.equal == 1], truth)
    if not exact:
        near.sort(key=lambda guess: -guess.close)
        found += map(_compare, near[:_NEAR_MATCHES])
    notes += _note_ties([each.layout for each in exact if each.layout])
    if not truth.any():
        notes.append("the truth is all zero, which any fresh buffer matches; use a more varied one")
    return Identification(tuple(_ranked(exact or found)), tuple(notes), bool(truth.any()))


def _without_twins(exact: list[Match], truth: Array) -> list[Match]:
    """An unlikely type counts only if it needs less padding than every likely one."""
    likely = [each for each in exact if is_likely(each.stored_as.dtype, truth)]
    least = min(map(_total_padding, likely), default=math.inf)
    return [each for each in exact if is_likely(each.stored_as.dtype, truth) or _total_padding(each) < least]


def _total_padding(match: Match) -> int:
    return sum(match.stored_as.lower) + sum(match.stored_as.upper)


def _stages(rank: int, padding: int) -> Iterator[tuple[list[tuple[int, ...]], dict[str, int], bool]]:
    """Axis orders, padding per side, and whether the buffer may be longer: the plainest explanation first."""
    same, spatial = tuple(range(rank)), dict.fromkeys("zyx", padding)
    yield [same], spatial, False
    yield [same], {"f": MAX_FEATURES}, False
    swaps = [tuple({i: j, j: i}.get(k, k) for k in same) for i, j in itertools.combinations(same[::-1], 2)]
    channels = [(0, rank - 1, *same[1:-1]), (0, *same[2:], 1)]
    yield swaps[:1], spatial, False
    yield channels + swaps[1:], spatial, False
    if rank == 4:
        yield (
            [order for order in itertools.permutations(same) if order not in (same, *swaps, *channels)],
            spatial,
            False,
        )
    yield [same], spatial, True


def _compare(guess: Guess) -> Match:
    reading, stored, order = guess.reading, guess.layout, guess.order
    slots = reading.slots[: stored.size_elements]
    # Slots that were spread out from a packed type move as bytes.
    held = U8 if slots.itemsize == 1 else data_type(slots.dtype)
    values = unpack(slots.view(held.numpy), stored.replace(dtype=held)).view(slots.dtype)
    counts = np.zeros(2, np.int64)
    for pair in zip(chunks(values), chunks(reading.truth.transpose(order)), strict=True):
        counts += [np.count_nonzero(flags) for flags in reading.agree(*pair)]
    remarks = [f"the truth was rounded to {stored.dtype}"] if reading.is_rounded else []
    if (tail := reading.size_bytes - stored.size_bytes) > 0:
        remarks.append(f"the last {tail} bytes are left over")
    layout: Layout | None = stored
    rank = len(order)
    if order == tuple(range(rank)):
        # bfxy, say, is more often a slip than a choice.
        swap = (*order[:-2], rank - 1, rank - 2)
        twin = _relabel(stored, swap)
        if stored.format.name not in FORMATS and twin and twin.format.name in FORMATS:
            stored, order = twin, swap
    else:
        layout = _relabel(stored, order)
    if moved := [place for place in range(rank) if order[place] != place]:
        how = " and ".join(stored.axes[place] for place in moved) + " exchanged"
        remarks.insert(0, f"{stored} with {how if len(moved) == 2 else f'the truth transposed by {order}'}")
    equal, close = (counts / stored.count).tolist()
    return Match(layout, stored, order, equal, close, tuple(remarks))


def _relabel(stored: Layout, order: tuple[int, ...]) -> Layout | None:
    """The same bytes in terms of the truth's own axes, where `stored` holds its transposition by `order`."""
    format, axes = stored.format, stored.axes
    names = {axis: axes[place] for axis, place in zip(axes, order, strict=True)}
    table = str.maketrans(names)
    if format.image or (format.swizzle and names["b"] != "b"):
        return None
    try:
        renamed: Format = dataclasses.replace(
            format,
            digits=tuple(digit._replace(axes=digit.axes.translate(table)) for digit in format.digits),
            align=tuple(sorted((line.translate(table), multiple) for line, multiple in format.align)),
            fixed=(),
        )
    except InputError:
        return None
    parts = (
        dict(zip(names.values(), part, strict=True)) for part in (stored.shape, stored.lower, stored.upper)
    )
    return Layout(stored.dtype, renamed, next(parts), next(parts), next(parts))


def _ranked(candidates: list[Match]) -> Iterator[Match]:
    def score(candidate: Match) -> tuple[float, float]:
        return -candidate.close, -candidate.equal

    distinct = {each.layout or (each.stored_as, each.order): each for each in reversed(candidates)}
    plainest = sorted(candidates, key=_total_padding)
    kept = (each for each in plainest if distinct[each.layout or (each.stored_as, each.order)] is each)
    rank = 1
    for _, group in itertools.groupby(sorted(kept, key=score), score):
        tied = list(group)
        yield from (each._replace(rank=rank) for each in tied)
        rank += len(tied)


def _note_ties(layouts: list[Layout]) -> list[str]:
    if len(layouts) < 2:
        return []
    if all(same_bytes(layouts[0], other) for other in layouts[1:]):
        return ["these are the same bytes for this shape, so no data can tell them apart"]
    return ["these differ in type or offsets, but this tensor cannot tell them apart"]
