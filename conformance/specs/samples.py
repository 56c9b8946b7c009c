"""The values that a configuration is run on, and the cases that hold them."""

import dataclasses
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from clref.conformance.core.allocation import Garbage
from clref.conformance.core.case import Case, Fusing, Program
from clref.conformance.generation.blocks import random_blocks
from clref.conformance.generation.scales import saturating_scale, scales_for
from clref.conformance.generation.values import (
    FINITE_FLOATS,
    REAL,
    SMALL_INTEGERS,
    WIDE,
    ValueKind,
    finite_floats,
    random_values,
    small_integers,
    wide_integers,
)
from clref.conformance.specs.cases import make_case, starting_buffers
from clref.conformance.specs.config import Config
from clref.conformance.specs.domains import held_to_domain
from clref.conformance.specs.expectation import OutOfRange, Truth
from clref.conformance.specs.sum_order import count_terms, order_allowances, sees_only_differences
from clref.conformance.specs.two_truths import Expectation, casts_out_of_range, expectation
from clref.layouts.dtypes import F32, Array, DataType
from clref.layouts.errors import InputError
from clref.layouts.launch.binding import float_types

_SCALES = ((9, 1.0), (3, 1.0), (1, 1.0), (1, 1 / 4), (1, 1 / 32))
"""The largest value, and the share of values that are not zero."""


class Sample(NamedTuple):
    kind: ValueKind
    garbage: Garbage
    case: Case


class Share(NamedTuple):
    """Which kinds of real values a configuration runs on. A sweep deals them out, since each costs reruns."""

    first: int = 0
    kinds: int = len(FINITE_FLOATS)
    suspect: ValueKind | None = None
    """A kind that has failed elsewhere."""

    def dealt(self) -> list[ValueKind]:
        kinds = [FINITE_FLOATS[(self.first + step) % len(FINITE_FLOATS)] for step in range(self.kinds)]
        return list(dict.fromkeys([self.suspect, *kinds] if self.suspect in FINITE_FLOATS else kinds))


WHOLE_SHARE = Share()
_Values: TypeAlias = tuple[ValueKind, dict[str, Array], Expectation]


class Sampler:
    """Gives the first values amid each kind of garbage, and the rest amid what would show up against them."""

    def __init__(
        self,
        truth: Truth,
        config: Config,
        seed: int,
        can_emulate: Callable[[Program], bool],
        share: Share = WHOLE_SHARE,
    ) -> None:
        self.truth, self.config, self._can_emulate, self._share = truth, config, can_emulate, share
        self.wants_real_values = self.wants_all_garbage = True
        self.lacks_real_values = False
        """Whether they were left out because nothing says how far a result may be off."""
        self.left_out = 0
        """Sets of values for which the truth, or a part of it, overflows or is undefined."""
        self._inputs = {role: config.layouts[role] for role in truth.spec.inputs}
        self._integer_roles = [role for role, each in self._inputs.items() if not each.dtype.is_float]
        dtypes = [each.dtype for each in config.layouts.values()]
        self._halves = [each for each in dtypes if each.is_float and each.size_bits == 16]
        # The schedule is left out, so that two schedules of one configuration can be compared.
        identity = repr([str(layout) for layout in config.layouts.values()])
        self._seed = [seed % 2**64, zlib.crc32(identity.encode())]
        self._random = np.random.default_rng(self._seed)

    def __iter__(self) -> Iterator[Sample]:
        spec, config, random = self.truth.spec, self.config, self._random
        marked, turn = starting_buffers(spec, config, random), 0
        for kind, inputs, expected in self._values():
            is_positive = kind in (ValueKind.POSITIVE, ValueKind.ALL_POSITIVE)
            opposite = Garbage.LARGE_NEGATIVE if is_positive else Garbage.LARGE
            for garbage in [opposite] if turn else Garbage:
                case = make_case(spec, config, inputs, expected, garbage, marked[turn % 2], random)
                yield Sample(kind, garbage, case if kind in WIDE else self._fusing_in_turn(case, turn))
                turn += 1
                if not self.wants_all_garbage:
                    break

    def _fusing_in_turn(self, case: Case, turn: int) -> Case:
        if case.emulation.fusing is not Fusing.BOTH or not (turn or self.config.is_far):
            return case
        return case.with_fusing((Fusing.SEPARATE, Fusing.FUSED)[(turn + self._seed[1]) % 2])

    def counts_unmeasured(self, kind: ValueKind) -> bool:
        """Whether a run can be judged although the kernel's rounding cannot be measured."""
        spec, layouts = self.truth.spec, self.config.layouts
        if all(not spec.stated(name, layouts[name].dtype).is_empty for name in spec.outputs):
            return True
        are_bytes = not spec.blocks and all(each.dtype.size_bits <= 8 for each in self._inputs.values())
        return kind is ValueKind.EVERY_BIT and are_bytes

    def _values(self) -> Iterator[_Values]:
        yield from self._exact_values()
        spec, config = self.truth.spec, self.config
        if spec.values == "auto":
            yield from self._finite_values(self._finite_kinds())
        elif any(self._inputs[role].dtype.is_float for role in config.ranges):
            yield from self._finite_values([ValueKind.WHOLE_RANGE])
        if spec.values == "any" and not config.is_far:
            for kind in WIDE:
                inputs = {
                    role: random_values(self._random, each.dtype, each.shape, kind)
                    for role, each in self._inputs.items()
                }
                inputs |= self._blocks(are_round=kind not in REAL)
                yield self._with_truth(kind, held_to_domain(spec, config, inputs, self._random))

    def _exact_values(self) -> Iterator[_Values]:
        scale = _exact_scale(
            self.truth, self.config, (self._integers(each, 1) for each in _SCALES), self._halves
        )
        # A far case is slow, and is there for its size. Two runs are the least that use both pre-fills.
        has_real_values = self.truth.spec.values == "auto" and self._can_emulate(self.config.program)
        count = len(SMALL_INTEGERS) if not self.config.is_far else 1 if has_real_values else 2
        for kind, sign in list(SMALL_INTEGERS.items())[:count]:
            for smaller in _SCALES[_SCALES.index(scale) :]:
                try:
                    yield self._with_truth(kind, self._integers(smaller, sign))
                    break
                except OutOfRange:
                    if smaller == _SCALES[-1]:
                        raise
        # Whoever sets sizes at which even a sum of ones outgrows 16 bits wants to know about it.
        if self._halves and self.truth.spec.sizes and scale[1] < 1:
            yield self._with_truth(ValueKind.ONES, self._integers((1, 1.0), 1))

    def _finite_values(self, kinds: list[ValueKind]) -> Iterator[_Values]:
        for kind in kinds:
            if not self.wants_real_values:
                return
            if not self._can_emulate(self.config.program) and not self.counts_unmeasured(kind):
                self.lacks_real_values = True
                continue
            # The values of a kind are the same whatever other kinds were dealt.
            self._random = np.random.default_rng([*self._seed, list(ValueKind).index(kind)])
            inputs = {role: self._finite(role, kind) for role in self._inputs} | self._blocks(are_round=False)
            spread = list(self._inputs) if kind is ValueKind.WHOLE_RANGE else self._integer_roles
            inputs = held_to_domain(self.truth.spec, self.config, inputs, self._random, spread)
            found = self._if_defined(kind, inputs)
            self.left_out += found is None or any(
                each.allowance is not None for each in found[2].tolerances.values()
            )
            if not found and kind in FINITE_FLOATS and (integers := self._integer_roles):
                # The integers may be indices or counts, which should not keep the floats from being tried.
                small = self._integers(_SCALES[0], 0)
                found = self._if_defined(kind, inputs | {role: small[role] for role in integers})
            if found:
                yield found

    def _finite_kinds(self) -> list[ValueKind]:
        dtypes = [each.dtype for each in self._inputs.values()]
        if any(each.is_float for each in dtypes):
            has_range = any(self._inputs[role].dtype.is_float for role in self.config.ranges)
            return [ValueKind.WHOLE_RANGE, *self._share.dealt()] if has_range else self._share.dealt()
        kinds = [ValueKind.EVERY_BIT] if any(each.size_bits > 1 for each in dtypes) else []
        has_floats = any(each.dtype.is_float for each in self.config.layouts.values())
        if not has_floats and any(each.size_bits > 16 for each in dtypes):
            kinds.append(ValueKind.LARGE_INTEGERS)
        return kinds

    def _finite(self, role: str, kind: ValueKind) -> Array:
        layout, outputs = self._inputs[role], [self.config.layouts[name] for name in self.truth.spec.outputs]
        if not layout.dtype.is_float:
            return wide_integers(self._random, layout, kind)
        scales = scales_for(float_types(self.config.bindings))
        if kind is ValueKind.LARGE and all(1 < each.dtype.size_bits <= 8 for each in outputs):
            types = ([each.dtype for each in group] for group in (self._inputs.values(), outputs))
            scales = scales._replace(large=max(scales.large, saturating_scale(*types)))
        kind = ValueKind.AROUND_ONE if kind is ValueKind.WHOLE_RANGE else kind
        return finite_floats(self._random, layout, kind, scales)

    def _blocks(self, are_round: bool) -> dict[str, Array]:
        return {
            role: random_blocks(self._random, block, self._inputs[role].shape, are_round)
            for role, block in self.truth.spec.blocks.items()
        }

    def _if_defined(self, kind: ValueKind, inputs: dict[str, Array]) -> _Values | None:
        if casts_out_of_range(self.truth, self.config, inputs):
            return None
        try:
            return self._with_truth(kind, inputs)
        except InputError:
            return None

    def _integers(self, scale: tuple[int, float], sign: int) -> dict[str, Array]:
        inputs = {
            role: small_integers(self._random, each, *scale, sign) for role, each in self._inputs.items()
        }
        inputs |= self._blocks(are_round=True)
        spread = self._integer_roles if scale == _SCALES[0] else []
        return held_to_domain(self.truth.spec, self.config, inputs, self._random, spread)

    def _with_truth(self, kind: ValueKind, inputs: dict[str, Array]) -> _Values:
        return kind, inputs, expectation(self.truth, self.config, inputs, kind)


def allowing_any_order(truth: Truth, config: Config, kind: ValueKind, case: Case) -> Case:
    """The case, with room for what the order of a sum can change. It calls the truth often."""
    allowances = order_allowances(truth, config, case.inputs) if kind in WIDE else {}
    tolerances = {
        name: dataclasses.replace(case.tolerances[name], allowance=each) for name, each in allowances.items()
    }
    return dataclasses.replace(case, tolerances={**case.tolerances, **tolerances}) if tolerances else case


def _exact_scale(
    truth: Truth, config: Config, trials: Iterator[dict[str, Array]], halves: list[DataType]
) -> tuple[int, float]:
    """The largest scale at which sums stay exact in the narrowest float, whatever their order."""
    floats = [each for role in truth.spec.outputs if (each := config.layouts[role].dtype).is_float]
    # No sum is kept in 8 bits, so such a type only has to hold the result.
    limits = [2**each.precision for each in (*halves, *([F32] if floats else []))]
    limit = min([*limits, *(each.max / 2 for each in floats)], default=np.inf)
    terms, power = 0, 1
    for (most, share), inputs in zip(_SCALES, trials, strict=True):
        try:
            results = [each[np.isfinite(each)].astype(np.float64) for each in truth(config, inputs).values()]
        except OutOfRange:
            continue
        # A result with fractions may be a mean or a norm, which hides a sum of values or of their products.
        if halves and not terms and any((each % 1).any() for each in results):
            terms = count_terms(truth, config, most)
            power = 1 if sees_only_differences(truth, config, inputs) else 2
        hidden_sum = terms * most**power * min(2 * share, 1)
        if max(hidden_sum, *(np.abs(each).max(initial=0) for each in results)) <= limit:
            return most, share
    return _SCALES[1]
