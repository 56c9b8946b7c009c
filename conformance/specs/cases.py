"""From a configuration and its values to every byte of a case."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from clref.conformance.core.allocation import GUARD_BYTES, Allocation, Garbage, Zone, bits_of
from clref.conformance.core.case import Case, Origin
from clref.conformance.specs.config import Config
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.tensor_keys import TensorSpec
from clref.conformance.specs.two_truths import Expectation
from clref.layouts.dtypes import Array
from clref.layouts.errors import InputError
from clref.layouts.integers import round_up
from clref.layouts.launch.binding import Access
from clref.reference.conversion import convert

_MOST_GUARD_BYTES = 2**16


def make_case(
    spec: Spec,
    config: Config,
    inputs: Mapping[str, Array],
    expected: Expectation,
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
    return Case(
        config.bindings,
        {**before, **outputs},
        expected.outputs,
        expected.tolerances,
        config.program,
        origin_of(spec, config),
        spec.emulation,
        expected.reference,
    )


def refitted(case: Case, spec: Spec, config: Config) -> Case:
    """A saved case with the buffers that an edited spec asks for. Its inputs and its garbage stay."""
    guard_bytes, before = case.before[spec.outputs[0]].guard_bytes, {}
    for name, layout, access, _, source, *_ in config.bindings:
        if source and layout != config.layouts[source]:
            raise InputError(f"{name} cannot be the buffer of {source}, since the saved layouts differ")
        buffer = case.before.get(name)
        was_set = any(each.name == name and (each.has_init or each.alias) for each in case.bindings)
        if buffer is None or buffer.layout != layout or was_set:
            buffer = Allocation.marked(layout, guard_bytes, np.random.default_rng(0))
        before[name] = buffer if access is Access.READ else prepared(spec, config, name, buffer)
    return dataclasses.replace(case, bindings=config.bindings, before=before)


def origin_of(spec: Spec, config: Config) -> Origin:
    return Origin(spec.name, config.choices, config.sizes, spec.timeout, spec.origin)


def starting_buffers(spec: Spec, config: Config, random: np.random.Generator) -> list[dict[str, Allocation]]:
    """Outputs and scratch, twice. The two differ in every bit, so that no result looks "never written"."""
    found: list[dict[str, Allocation]] = [{}, {}]
    for binding in config.bindings:
        if binding.access in (Access.WRITE, Access.SCRATCH):
            marked = Allocation.marked(binding.layout, _guard_bytes(config), random)
            for buffers, each in zip(found, (marked, marked.with_raw(~marked.raw)), strict=True):
                buffers[binding.name] = prepared(spec, config, binding.name, each)
    return found


def prepared(spec: Spec, config: Config, name: str, buffer: Allocation) -> Allocation:
    """With what the host stores before the launch: `init` in the data, and `fill` in the padding."""
    layout = buffer.layout
    init = spec.scratch[name].init if name in spec.scratch else config.inits.get(name)
    if init is not None:
        buffer = buffer.with_data(convert(np.full(layout.shape, init), layout.dtype))
    fill = None if name in spec.scratch else spec.tensors[name].fill
    return buffer if fill is None else buffer.with_zone(Zone.PADDING, bits_of(fill, layout))


def dirty_zones(tensor: TensorSpec) -> list[Zone]:
    """Where an input may hold anything."""
    is_dirty = {Zone.LANES: tensor.lanes == "any", Zone.PADDING: tensor.fill is None, Zone.GUARDS: True}
    return [zone for zone in Zone if is_dirty[zone]]


def _guard_bytes(config: Config) -> int:
    """As long as the largest buffer, if that is modest, so that an index twice too large is still caught."""
    largest = max(each.size_bytes for each in config.layouts.values())
    return round_up(min(largest, _MOST_GUARD_BYTES), GUARD_BYTES)
