"""Which cases to run: edge cases first, then random ones. One seed always gives the same list."""

import itertools
import math
import random
import re
from collections.abc import Iterator, Sequence
from typing import Any

from clref.conformance.specs.config import (
    BACKWARDS,
    SUB_GROUP_SIZE,
    Case,
    Choices,
    Unfit,
    make_case,
    shape_formulas,
)
from clref.conformance.specs.spec import Spec
from clref.layouts.errors import InputError, unknown
from clref.layouts.format import AXIS_ORDER
from clref.layouts.launch.source import UserKernel
from clref.opencl_backend.user.building import can_run_backwards

EXAMPLES = 40
MAX_SLOTS = 2**24
"""No case has a larger buffer."""
_USUAL_ELEMENTS = 2**14
_CORNER_ELEMENTS = 2**18
"""One case may be this large, which is past any 16-bit index."""
_TRIES = 600
# Channels and rows are often tiled inside a kernel, where no format or formula shows it.
_USUAL_BLOCKS = {"F": 16, "I": 16, "O": 16, "X": 8, "Y": 4}
_EDGES = ((1, 1), (1, 0), (1, -1), (2, 0), (3, 1), (2, 3), (0, 1), (3, 0), (0, 2), (2, -1), (2, 1))
"""Sizes as (blocks, rest)."""
_SMALL = {"B": (2, 1, 3), "Y": (3, 2, 1, 5, 4), "X": (5, 4, 7, 1, 8, 3, 2)}


class Space:
    """All choices that a spec leaves open."""

    def __init__(self, spec: Spec, varies_sub_groups: bool = False) -> None:
        self.spec = spec
        self.blocks = _blocks(spec)
        self.ranges = {
            name: spec.sizes.get(name, (1, 3 * block + max(2, block // 4)))
            for name, block in self.blocks.items()
        }
        self.options: dict[str, Sequence[Any]] = {}
        """The choices other than sizes, each with its simplest option first."""
        for role, tensor in spec.tensors.items():
            for key, listed in (("dtype", tensor.dtypes), ("format", tensor.formats)):
                if not isinstance(listed, str):
                    self.options[f"{role}.{key}"] = [each.name for each in listed]
            for axis in tensor.pad if tensor.pad not in spec.tensors else "":
                block = max(each.multiples.get(axis, 1) for each in spec.formats(role))
                amounts = sorted(
                    {0, 1, 2, 3, block // 2, block, block + 2, 2 * block} if block > 1 else {0, 1, 2, 3}
                )
                amounts += [each for each in _literals(spec.assume, "PAD_") if each not in amounts]
                self.options |= {f"{role}.{side}.{axis}": amounts for side in ("lower", "upper")}
        if isinstance(kernel := spec.kernel, UserKernel):
            if can_run_backwards(kernel):
                self.options[BACKWARDS] = (0, 1)
            if varies_sub_groups:
                self.options[SUB_GROUP_SIZE] = (16, 8, 32)
        self._kinds = [name for name in self.options if name.endswith((".dtype", ".format"))]
        self._combinations = math.prod(len(self.options[name]) for name in self._kinds)
        self.obstacle = ""
        """Why the last choices made no case."""

    @property
    def simplest(self) -> dict[str, Any]:
        lows = {name: low for name, (low, _) in self.ranges.items()}
        return lows | {name: options[0] for name, options in self.options.items()}

    def case(self, choices: Choices, limit: float = MAX_SLOTS) -> Case | None:
        try:
            case = make_case(self.spec, choices)
        except Unfit as error:
            self.obstacle = str(error)
            return None
        if case.slots > limit:
            self.obstacle = f"a buffer for {case} has {case.slots:,} elements, over the limit of {limit:,}"
            return None
        return case

    def plan(self, examples: int | None, seed: int) -> list[Case]:
        """By default, enough cases to give every combination of the listed types and formats a turn."""
        count = min(max(EXAMPLES, 2 * self._combinations), 4 * EXAMPLES) if examples is None else examples
        found: dict[str, Case] = {}
        for case in itertools.islice(self.cases(seed), 4 * count):
            if len(found) == count:
                break
            found.setdefault(case.key, case)
        return list(found.values())

    def cases(self, seed: int, first_turn: int = 0) -> Iterator[Case]:
        """Endless, unless hardly any choices make a case."""
        misses, last = 0, None
        for turn in itertools.count(first_turn):
            is_edge = turn < 2 * len(_EDGES) and turn % 4 != 3 if turn > 7 else True
            source = random.Random(f"{turn} {0 if is_edge else seed}")
            choices = self._edge(turn, source) if is_edge else self._random(source)
            choices |= self._combination(turn) if turn < 2 * self._combinations else {}
            corner = self._corner(choices, source) if turn == 2 * len(_EDGES) else None
            if case := corner or self._repaired(choices, source, last):
                misses, last = 0, case
                yield case
            elif (misses := misses + 1) == 4:
                return

    def largest(self) -> Case | None:
        """The case with the largest sizes that fit, however large its buffers are."""
        source = random.Random(0)
        for attempt in range(_TRIES):
            sizes = {
                name: max(low, high - source.randint(0, min(attempt, high // 8)))
                for name, (low, high) in self.ranges.items()
            }
            if attempt % 2:
                sizes = {
                    name: max(size - size % self.blocks[name], self.ranges[name][0])
                    for name, size in sizes.items()
                }
            if case := self.case(self.simplest | sizes, math.inf):
                return case
        return None

    def _corner(self, choices: dict[str, Any], source: random.Random) -> Case | None:
        """The sizes that the user has set, all large at once, where other cases are too modest for that."""
        highs = {name: high for name, (_, high) in self.spec.sizes.items()}
        if math.prod(highs.values()) <= _USUAL_ELEMENTS:
            return None
        for attempt in range(_TRIES):
            tried = self._random(source) if attempt else dict(choices)
            for name, (low, high) in self.ranges.items():
                tried[name] = max(low, high - source.randint(0, attempt // 8)) if name in highs else low
            tried = self._modest(tried, source, attempt, _CORNER_ELEMENTS)
            if case := self.case(tried, 16 * _CORNER_ELEMENTS):
                return case
        return None

    def _combination(self, turn: int) -> dict[str, str]:
        """Counts through the types and formats, each digit skewed by those before, so that all soon move."""
        number, skew, found = turn + turn // self._combinations, 0, {}
        for name in self._kinds:
            number, digit = divmod(number, len(self.options[name]))
            skew += digit
            found[name] = self.options[name][skew % len(self.options[name])]
        return found

    def _edge(self, turn: int, source: random.Random) -> dict[str, Any]:
        """One size sits at an edge of its blocks, and the others are small and unequal."""
        choices = self._random(source)
        blocked = [
            name for name in self.ranges if self.blocks[name] > _USUAL_BLOCKS.get(name, 1) or name in "FIO"
        ]
        for place, (name, (low, high)) in enumerate(self.ranges.items()):
            if name in blocked:
                blocks, rest = _EDGES[(turn + blocked.index(name) * (turn // 3)) % len(_EDGES)]
                size = blocks * self.blocks[name] + rest
            else:
                small = _SMALL.get(name, (2, 3, 1, 4))
                size = small[(turn + place * (name not in _SMALL)) % len(small)]
            choices[name] = size if low <= size <= high else low + (size - 1) % (high - low + 1)
        # Each size that the user has set reaches both of its ends, and each of the others its upper end.
        names = sorted(self.ranges, key=lambda name: (name not in self.spec.sizes, name != "X"))
        if turn % 2 and turn >= 5 and (turn - 5) // 2 < len(names):
            choices[names[(turn - 5) // 2]] = self.ranges[names[(turn - 5) // 2]][1]
        if turn == 6:
            choices = self.simplest
        for name, options in self.options.items():
            if name in self._kinds:
                continue
            if name.startswith("schedule"):
                choices[name] = options[(turn + turn // 4) % len(options)]
            elif turn in (1, 6):
                choices[name] = 0
            elif turn == 0:
                choices[name] = source.choice(options[1:4])
            elif turn in (2, 3) and ".lower." in name:
                choices[name] = options[-turn]
        return choices

    def _random(self, source: random.Random) -> dict[str, Any]:
        choices = {name: self._size(name, source) for name in self.ranges}
        is_bare = {role: source.random() < 0.25 for role in self.spec.tensors}
        for name, options in self.options.items():
            is_padding = name.count(".") == 2
            is_zero = is_padding and (is_bare[name.split(".")[0]] or source.random() < 0.25)
            choices[name] = 0 if is_zero else source.choice(options)
        return choices

    def _size(self, name: str, source: random.Random) -> int:
        (low, high), block, kind = self.ranges[name], self.blocks[name], source.random()
        size = source.randint(low, high)
        if kind < 0.4 and block > 1:
            size = round(size / block) * block + source.choice((-1, 0, 0, 1))
        elif kind < 0.7:
            size = round(low * (high / low) ** source.random())
        return min(max(size, low), high)

    def _repaired(self, choices: dict[str, Any], source: random.Random, last: Case | None) -> Case | None:
        """Change as little as it takes for the choices to make a case of a modest size."""
        assume = self.spec.assume
        named = sorted(assume.names & self.ranges.keys()) if assume else []
        if assume and assume.names - set(named):
            named += [
                name
                for name in self.options
                if name.count(".") == 2
                and name.split(".")[0].upper().replace("WEIGHTS", "FILTER") in str(assume)
            ]
        for attempt in range(_TRIES):
            tried, fresh = dict(choices), self._random(source) if attempt else {}
            for name in named if attempt < _TRIES // 4 and "assume" in self.obstacle else tried:
                if attempt and source.random() < 0.2 + attempt / 20:
                    tried[name] = fresh[name]
                    if name in self.options and source.random() < attempt / 100:
                        tried[name] = last.choices[name] if last else self.options[name][0]
            if case := self.case(self._modest(tried, source, attempt)):
                return case
        return None

    def _modest(
        self, choices: dict[str, Any], source: random.Random, attempt: int, most: int = _USUAL_ELEMENTS
    ) -> dict[str, Any]:
        """Halve sizes until the case is quick; the one that is largest for its range stays the longest."""
        spared = max(
            self.ranges, key=lambda name: (choices[name] == self.ranges[name][1], choices[name]), default=""
        )
        if ("over the limit" in self.obstacle and attempt) or (spared and choices[spared] > MAX_SLOTS // 16):
            spared = ""
        while math.prod(choices[name] for name in self.ranges) > most:
            loose = [name for name, (low, _) in self.ranges.items() if choices[name] > low and name != spared]
            if not loose:
                break
            name = source.choices(loose, [math.log(choices[each] + 1) ** 2 for each in loose])[0]
            choices[name] = max(choices[name] // 2, self.ranges[name][0])
        return choices


def _blocks(spec: Spec) -> dict[str, int]:
    """For each size that is drawn, the largest block that a format or a formula cuts it into."""
    blocks: dict[str, int] = {}
    for role in spec.tensors:
        if role == "output" and isinstance(spec.expect, type) and not spec.tensors[role].shape:
            shapes = [
                (each, shape_formulas(spec, role, each))
                for each in spec.formats(role)
                if set(each.axes.upper()) <= blocks.keys()
            ]
        else:
            shapes = [(each, shape_formulas(spec, role, each)) for each in spec.formats(role)]
        for format, shape in shapes:
            for axis, formula in zip(format.axes, shape, strict=False):
                block = next(multiple for line, multiple in format.multiples.items() if axis in line)
                for name in formula.names:
                    blocks[name] = max(blocks.get(name, 1), _USUAL_BLOCKS.get(name, 1), block)
    texts = [
        *spec.global_size,
        *spec.local_size,
        spec.assume,
        *spec.defines.values(),
        *(given for _, given in spec.args),
    ]
    for name in spec.sizes.keys() - blocks.keys():
        if not re.search(rf"\b{name}\b", " ".join(map(str, [*texts, *spec.params.values()]))):
            raise unknown(
                "size in [sizes]", name.upper() if name.upper() not in blocks else name, sorted(blocks)
            )
        blocks[name] = 1
    for name in blocks:
        blocks[name] = max([blocks[name], *(each for text in texts for each in _literals(text, name))])
    if not blocks and not spec.tensors["output"].shape:
        raise InputError("no tensor has a shape; give one")
    order = (AXIS_ORDER[:2] + "o" + AXIS_ORDER[2] + "i" + AXIS_ORDER[3:]).upper()
    return dict(
        sorted(blocks.items(), key=lambda item: (item[0] not in set(order), order.find(item[0]), item[0]))
    )


def _literals(text: object, name: str) -> list[int]:
    """The numbers that a name is divided by or aligned to, as in X / 4, (X + 3) / 4 and align(X, 4)."""
    word = rf"\w*{name}\w*" if name.endswith("_") else rf"\b{name}\b"
    pattern = rf"(?:[a-zA-Z]\(\s*{word}\s*,|{word}\s*(?:\+\s*\d+\s*\))?\s*[/%])\s*(\d{{1,3}})\b"
    return [int(each) for each in re.findall(pattern, str(text)) if int(each) > 1]
