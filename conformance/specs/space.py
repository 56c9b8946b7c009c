"""The choices that a spec leaves open, as a builder."""

import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from random import Random
from typing import Any, NamedTuple

from clref.conformance.generation.picker import Attempt, Picker, RandomPicker, Recipe, RecipePicker, Topic
from clref.conformance.specs.config import BACKWARDS, SUB_GROUP_SIZE, Config, make_config, shape_formulas
from clref.conformance.specs.names import Obstacle, Unfit, parsed
from clref.conformance.specs.size_keys import names_behind
from clref.conformance.specs.spec import Spec
from clref.layouts.cldnn.macros import prefix_of
from clref.layouts.errors import InputError, unknown
from clref.layouts.format import AXIS_ORDER
from clref.layouts.formulas.formula import Formula
from clref.layouts.launch.program import LOCAL
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.user.building import can_run_backwards

MAX_SLOTS = 2**24
"""No case has a larger buffer."""
USUAL_ELEMENTS = 2**14
TRIES = 600
LARGEST_GROUP, _MOST_LOCAL_BYTES = 1024, 48 * 1024
"""What GPUs can launch."""
USUAL_BLOCKS = {"F": 16, "I": 16, "O": 16, "X": 8, "Y": 4}
"""Channels and rows are often tiled inside a kernel, where no format or formula shows it."""


class About(Enum):
    STORAGE = auto()
    """A type, a format, or a size that has `one_of`."""
    LOWER = auto()
    UPPER = auto()
    SCHEDULE = auto()


class Knob(NamedTuple):
    """A choice other than a size."""

    about: About
    options: Sequence[Any]
    """The simplest first."""
    role: str = ""
    """The tensor, if it is about one."""

    @property
    def is_padding(self) -> bool:
        return self.about in (About.LOWER, About.UPPER)


class Space:
    def __init__(
        self,
        spec: Spec,
        sub_group_sizes: Sequence[int] = (),
        varies_order: bool = True,
        largest_group: int = LARGEST_GROUP,
    ) -> None:
        self.spec, self.blocks, self._largest_group = spec, _blocks(spec), min(largest_group, LARGEST_GROUP)
        self.ranges = {
            name: spec.sizes.get(name, (1, 3 * block + max(2, block // 4)))
            for name, block in self.blocks.items()
            if name not in spec.listed
        }
        self.knobs = {name: Knob(About.STORAGE, options) for name, options in spec.listed.items()}
        self.knobs |= _tensor_knobs(spec)
        self._reference = Space(spec.against, spec.against.sub_group_sizes) if spec.against else None
        if varies_order and isinstance(spec.kernel, KernelSource) and can_run_backwards(spec.kernel):
            self.knobs[BACKWARDS] = Knob(About.SCHEDULE, (0, 1))
        if sub_group_sizes:
            self.knobs[SUB_GROUP_SIZE] = Knob(About.SCHEDULE, sub_group_sizes)
        self.obstacle: Unfit | None = None
        """Why the last choices made no case."""

    def choose(self, pick: Picker, reach: Mapping[str, Any] | None = None) -> Recipe:
        """The builder. The choices may still break `assume`, or be too large. `reach` widens the ranges."""
        for name, (low, high) in self.ranges.items():
            pick.size(name, low, max(high, reach[name]) if reach else high, self.blocks[name])
        for name, knob in self.knobs.items():
            if knob.is_padding:
                pick.one(name, [0] * (len(knob.options) // 2) + list(knob.options), topic=Topic.PADDING)
            else:
                pick.one(name, knob.options)
        return dict(pick.recipe)

    def attempt(self, recipe: Mapping[str, Any]) -> Attempt:
        pick = RecipePicker(recipe)
        self.choose(pick, recipe)
        return pick.attempt

    @property
    def simplest(self) -> Recipe:
        return self.choose(RecipePicker({}))

    def config(self, recipe: Recipe, limit: float = MAX_SLOTS) -> Config | None:
        if all(recipe[name] <= high for name, (_, high) in self.ranges.items()):
            return self._config(recipe, limit)
        # Nobody asked for such sizes, so whatever they upset is no error.
        obstacle = self.obstacle
        try:
            config = self._config(recipe, limit)
        except InputError:
            config = None
        self.obstacle = obstacle
        return dataclasses.replace(config, is_far=True) if config and self._can_launch(config) else None

    def _can_launch(self, config: Config) -> bool:
        return all(
            math.prod(launch.local_size or ()) <= self._largest_group
            and sum(value for kind, value in launch.arguments if kind == LOCAL) <= _MOST_LOCAL_BYTES
            for launch in config.launches
        )

    def _config(self, recipe: Recipe, limit: float) -> Config | None:
        try:
            config = self._made(recipe)
            if self._reference:
                self._reference.matching(config)
            if config.slots > limit:
                text = f"a buffer for {config} has {config.slots:,} elements, over the limit of {limit:,}"
                raise Unfit(text, Obstacle.TOO_LARGE)
        except Unfit as error:
            self.obstacle = error
            return None
        return config

    def _made(self, recipe: Recipe) -> Config:
        return make_config(
            self.spec, {name: recipe[name] for name in (*self.ranges, *self.spec.listed)}, recipe
        )

    def matching(self, other: Config) -> Config:
        """This spec's case for the sizes and types of another spec's, with as little padding as it allows."""
        recipe = self.simplest
        recipe |= {name: other.names[name] for name in self.blocks if name in other.names}
        for name, (about, options, role) in self.knobs.items():
            if about is About.STORAGE and role and other.layouts[role].dtype.name in options:
                recipe[name] = other.layouts[role].dtype.name
        # A size with one_of often tunes a kernel, and each kernel has its own values for that.
        untuned = {name: each[0] for name, each in self.spec.listed.items() if recipe[name] not in each}
        recipe |= {name: value for name, value in untuned.items() if name not in _shaping(self.spec)}
        paddings = [name for name, knob in self.knobs.items() if knob.is_padding]
        for amount in sorted({0, *(each for name in paddings for each in self.knobs[name].options)}):
            try:
                return self._made(recipe | dict.fromkeys(paddings, amount))
            except Unfit as error:
                obstacle = error
        raise Unfit(f"in the spec of against, {obstacle}")

    def repaired(self, recipe: Recipe, last: Config | None = None) -> Config | None:
        """Change as little as it takes for the choices to make a case of a modest size.

        To reject them instead would hardly ever end under a tight `assume`.
        """
        random, assumed = Random(repr(recipe)), self._assumed()
        for attempt in range(TRIES):
            tried = dict(recipe)
            if attempt:
                fresh = self.choose(RandomPicker(random))
                is_assume = attempt < TRIES // 4 and self._was(Obstacle.ASSUME)
                for name in assumed if is_assume else recipe:
                    if random.random() < 0.2 + attempt / 20:
                        tried[name] = fresh[name]
                        if name in self.knobs and random.random() < attempt / 100:
                            tried[name] = last.choices[name] if last else self.knobs[name].options[0]
            spares_one = not (attempt and self._was(Obstacle.TOO_LARGE))
            if config := self.config(self.modest(tried, random, spares_one)):
                return config
        return None

    def modest(
        self,
        recipe: Recipe,
        random: Random,
        spares_one: bool,
        most: int = USUAL_ELEMENTS,
        fixed: Collection[str] = (),
    ) -> Recipe:
        """Halve sizes until the case is quick. The one that is largest for its range may be spared."""
        ranges = self.ranges
        spared = max(ranges, key=lambda name: (recipe[name] == ranges[name][1], recipe[name]), default="")
        if not spares_one or recipe.get(spared, 0) > MAX_SLOTS // 16:
            spared = ""
        while math.prod(max(recipe[name], 1) for name in self.blocks if name in recipe) > most:
            loose = [
                name
                for name, (low, _) in ranges.items()
                if recipe[name] > max(low, 1) and name not in (spared, *fixed)
            ]
            if not loose:
                break
            name = random.choices(loose, [math.log(recipe[each] + 1) ** 2 for each in loose])[0]
            recipe[name] = max(recipe[name] // 2, ranges[name][0])
        return recipe

    def _was(self, obstacle: Obstacle) -> bool:
        return self.obstacle is not None and self.obstacle.obstacle is obstacle

    def _assumed(self) -> list[str]:
        """The choices that `assume` speaks of: sizes, and the padding of each tensor whose macros it uses."""
        names = names_behind(self.spec.assume.names if self.spec.assume else (), self.spec.lets)
        roles = [role for role in self.spec.tensors if any(n.startswith(prefix_of(role)) for n in names)]
        padding = [name for name, knob in self.knobs.items() if knob.is_padding and knob.role in roles]
        return sorted(names & self.blocks.keys()) + padding


def _tensor_knobs(spec: Spec) -> Iterator[tuple[str, Knob]]:
    assumed = spec.assume.blocks() if spec.assume else ()
    multiples = [block for name, block in assumed if "PAD_" in name and 1 < block < 1000]
    for role, tensor in spec.tensors.items():
        for key, listed in (("dtype", tensor.dtypes), ("format", tensor.formats)):
            if not isinstance(listed, str):
                yield f"{role}.{key}", Knob(About.STORAGE, [each.name for each in listed], role)
        if tensor.pad in spec.tensors:
            continue
        for axis in tensor.pad:
            block = max(each.multiples.get(axis, 1) for each in spec.formats(role))
            near = {block // 2, block, block + 2, 2 * block} if block > 1 else set()
            amounts = list(dict.fromkeys([*sorted({0, 1, 2, 3, *near}), *multiples]))
            yield f"{role}.lower.{axis}", Knob(About.LOWER, amounts, role)
            yield f"{role}.upper.{axis}", Knob(About.UPPER, amounts, role)


def _blocks(spec: Spec) -> dict[str, int]:
    """For each size that is drawn, the largest block that a format or a formula cuts it into."""
    blocks: dict[str, int] = {}
    for role, tensor in spec.tensors.items():
        follows_op = role in spec.outputs and isinstance(spec.expect, type) and not tensor.shape
        formats = [
            each for each in spec.formats(role) if not follows_op or set(each.axes.upper()) <= blocks.keys()
        ]
        for format in formats:
            for axis, formula in zip(format.axes, shape_formulas(spec, role, format), strict=False):
                block = next(multiple for line, multiple in format.multiples.items() if axis in line)
                for name in names_behind(formula.names, spec.lets) - _numbers(spec, formula):
                    blocks[name] = max(blocks.get(name, 1), USUAL_BLOCKS.get(name, 1), block)
    given = [spec.assume, *spec.defines.values(), *spec.lets.values(), *spec.scratch.values()]
    given += [(each.range, each.init, each.image) for each in spec.tensors.values()]
    for launch in spec.launches:
        given += [*launch.global_size, *launch.local_size, *(each.value for each in launch.arguments)]
    formulas, in_params = _formulas(given), _formulas(list(spec.params.values()))
    if isinstance(spec.expect, type):
        # An op's parameter may name an axis that no input has, such as the batch that a broadcast adds.
        blocks = (
            dict.fromkeys({name for each in in_params for name in each.names} & set("BFWZYX"), 1) | blocks
        )
    # No formula shows which sizes the user's Python or another spec will ask for.
    is_open = spec.host or spec.against or any(each.make for each in spec.tensors.values())
    for name in {*spec.sizes, *spec.listed} - blocks.keys():
        if not is_open and not any(name in each.names for each in formulas + in_params):
            raise unknown("size in [sizes]", name if name.upper() in blocks else name.upper(), sorted(blocks))
        blocks[name] = 1
    for formula in formulas:
        for name, block in formula.blocks():
            if name in blocks and block < 1000:
                blocks[name] = max(blocks[name], block)
    if not blocks and not any(each.shape for each in spec.tensors.values()):
        raise InputError("no tensor has a shape; give one")
    order = list((AXIS_ORDER[:2] + "o" + AXIS_ORDER[2] + "i" + AXIS_ORDER[3:]).upper())
    names = [name for name in order if name in blocks] + sorted(blocks.keys() - set(order))
    return {name: blocks[name] for name in names}


def _numbers(spec: Spec, formula: Formula) -> set[str]:
    """The defines behind the derived names of a shape. They are fixed, and so are not drawn."""
    return (
        {name for name, value in spec.defines.items() if isinstance(value, int)}
        - formula.names
        - {*spec.sizes, *spec.listed}
    )


def _shaping(spec: Spec) -> set[str]:
    """The sizes on which the shape of some tensor depends."""
    shapes = [shape_formulas(spec, role, format) for role in spec.tensors for format in spec.formats(role)]
    return names_behind({name for shape in shapes for each in shape for name in each.names}, spec.lets)


def _formulas(given: Any) -> list[Formula]:
    if isinstance(given, Mapping):
        return _formulas(list(given.values()))
    if isinstance(given, list | tuple):
        return [formula for each in given for formula in _formulas(each)]
    if isinstance(given, str):
        return list(parsed(given))
    return [given] if isinstance(given, Formula) else []
