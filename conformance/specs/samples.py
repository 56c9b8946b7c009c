"""The values that a configuration is run on, and the cases that hold them."""

import dataclasses
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, Allocation, Garbage, Zone, bits_of
from clref.conformance.core.case import Case, Origin
from clref.conformance.generation.values import REAL, SMALL_INTEGERS, ValueKind, random_values, small_integers
from clref.conformance.specs.config import Config
from clref.conformance.specs.expectation import OutOfRange, Truth
from clref.conformance.specs.spec import Spec, TensorSpec
from clref.conformance.specs.sum_order import count_terms, order_allowances, sees_only_differences
from clref.layouts.dtypes import F16, Array
from clref.layouts.integers import round_up
from clref.layouts.launch.binding import Binding

_WHOLE_IN_F16, _WHOLE_IN_F32 = 2**11, 2**24
_SCALES = ((9, 1.0), (3, 1.0), (1, 1.0), (1, 1 / 4), (1, 1 / 32))
"""The largest value, and the share of values that are not zero."""
WIDE = (ValueKind.HUNDREDS, ValueKind.HALVES, ValueKind.NOT_FINITE, *REAL)
"""What `values = "any"` adds."""
_MOST_GUARD_BYTES = 2**16


class Sample(NamedTuple):
    kind: ValueKind
    garbage: Garbage
    case: Case


def samples(truth: Truth, config: Config, seed: int) -> Iterator[Sample]:
    """The first values amid each kind of garbage; then the rest, each amid what would show up against it."""
    # The schedule is left out, so that two schedules of one configuration can be compared.
    identity = repr([str(layout) for layout in config.layouts.values()])
    random = np.random.default_rng([seed % 2**64, zlib.crc32(identity.encode())])
    marked, turn = marked_outputs(truth.spec, config, random), 0
    for kind, inputs, expected in _values(truth, config, random):
        opposite = Garbage.LARGE_NEGATIVE if kind is ValueKind.POSITIVE else Garbage.LARGE
        for garbage in [opposite] if turn else Garbage:
            case = make_case(truth.spec, config, inputs, expected, garbage, marked[turn % 2], random)
            yield Sample(kind, garbage, case)
            turn += 1


def allowing_any_order(truth: Truth, config: Config, kind: ValueKind, case: Case) -> Case:
    """The case, with room for what the order of a sum can change. It calls the truth often."""
    allowances = order_allowances(truth, config, case.inputs) if kind in WIDE else {}
    tolerances = {
        name: dataclasses.replace(case.tolerances[name], allowance=each) for name, each in allowances.items()
    }
    return dataclasses.replace(case, tolerances={**case.tolerances, **tolerances}) if tolerances else case


def make_case(
    spec: Spec,
    config: Config,
    inputs: Mapping[str, Array],
    expected: Mapping[str, Array],
    garbage: Garbage,
    outputs: Mapping[str, Allocation],
    random: np.random.Generator,
) -> Case:
    before = {}
    for role, values in inputs.items():
        tensor = spec.tensors[role]
        around = Allocation.of_garbage(config.layouts[role], _guard_bytes(config), garbage, random)
        if Zone.LANES not in dirty_zones(tensor):
            around = around.with_zero_lanes()
        before[role] = around.with_data(values, fill=tensor.fill is not None)
    bindings = tuple(Binding(role, each, spec.tensors[role].access) for role, each in config.layouts.items())
    return Case(
        bindings,
        {**before, **outputs},
        expected,
        spec.tolerances,
        config.program,
        origin_of(spec, config),
        spec.emulation,
    )


def origin_of(spec: Spec, config: Config) -> Origin:
    return Origin(spec.name, config.choices, config.sizes, spec.timeout, spec.origin)


def marked_outputs(spec: Spec, config: Config, random: np.random.Generator) -> list[dict[str, Allocation]]:
    """Two sets of outputs that differ in every bit, so that no result can be mistaken for "never written"."""
    found: list[dict[str, Allocation]] = [{}, {}]
    for role in spec.outputs:
        marked, fill = (
            Allocation.marked(config.layouts[role], _guard_bytes(config), random),
            spec.tensors[role].fill,
        )
        for outputs, each in zip(found, (marked, marked.with_raw(~marked.raw)), strict=True):
            outputs[role] = each if fill is None else each.with_zone(Zone.PADDING, bits_of(fill, each.layout))
    return found


def dirty_zones(tensor: TensorSpec) -> list[Zone]:
    """Where an input may hold anything."""
    is_dirty = {Zone.LANES: tensor.lanes == "any", Zone.PADDING: tensor.fill is None, Zone.GUARDS: True}
    return [zone for zone in Zone if is_dirty[zone]]


def _guard_bytes(config: Config) -> int:
    """As long as the largest buffer, if that is modest, so that an index twice too large is still caught."""
    largest = max(each.size_bytes for each in config.layouts.values())
    return round_up(min(largest, _MOST_GUARD_BYTES), GUARD_BYTES)


def _values(
    truth: Truth, config: Config, random: np.random.Generator
) -> Iterator[tuple[ValueKind, dict[str, Array], dict[str, Array]]]:
    """Each kind, with inputs and the outputs that they should give."""
    spec, layouts = truth.spec, {role: config.layouts[role] for role in truth.spec.inputs}

    def integers(scale: tuple[int, float], sign: int) -> dict[str, Array]:
        return {role: small_integers(random, layout, *scale, sign) for role, layout in layouts.items()}

    has_half = any(layout.dtype is F16 for layout in config.layouts.values())
    scale = _exact_scale(truth, config, (integers(each, 1) for each in _SCALES), has_half)
    for kind, sign in SMALL_INTEGERS.items():
        for smaller in _SCALES[_SCALES.index(scale) :]:
            inputs = integers(smaller, sign)
            try:
                yield kind, inputs, truth(config, inputs)
                break
            except OutOfRange:
                if smaller == _SCALES[-1]:
                    raise
    # Whoever sets sizes at which even a sum of ones outgrows f16 wants to know about it.
    if has_half and spec.sizes and scale[1] < 1:
        ones = integers((1, 1.0), 1)
        yield ValueKind.ONES, ones, truth(config, ones)
    if spec.values == "any":
        for kind in WIDE:
            inputs = {
                role: random_values(random, each.dtype, each.shape, kind) for role, each in layouts.items()
            }
            yield kind, inputs, truth(config, inputs)


def _exact_scale(
    truth: Truth, config: Config, trials: Iterator[dict[str, Array]], has_half: bool
) -> tuple[int, float]:
    """The largest scale at which sums stay exact in the narrowest float, whatever their order."""
    has_float = any(config.layouts[role].dtype.is_float for role in truth.spec.outputs)
    limit = _WHOLE_IN_F16 if has_half else _WHOLE_IN_F32 if has_float else np.inf
    terms, power = 0, 1
    for (most, share), inputs in zip(_SCALES, trials, strict=True):
        try:
            results = [each[np.isfinite(each)].astype(np.float64) for each in truth(config, inputs).values()]
        except OutOfRange:
            continue
        # A result with fractions may be a mean or a norm, which hides a sum of values or of their products.
        if has_half and not terms and any((each % 1).any() for each in results):
            terms = count_terms(truth, config, most)
            power = 1 if sees_only_differences(truth, config, inputs) else 2
        hidden_sum = terms * most**power * min(2 * share, 1)
        if max(hidden_sum, *(np.abs(each).max(initial=0) for each in results)) <= limit:
            return most, share
    return _SCALES[1]
