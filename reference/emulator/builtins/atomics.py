"""The atomic functions of OpenCL C 1.1 and 2.0. Items that hit one address take effect in their order."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.builtins.signature import Signature, dtype_of
from clref.reference.emulator.builtins.teams import picked, store_where
from clref.reference.emulator.checks.races import Manner
from clref.reference.emulator.frontend.constants import MEMORY_ORDERS
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value, chosen, if_any, uniform, unsigned

_Combine = Callable[[Array, Array], Array]
_OLD_NAME = re.compile(r"atom(?:ic)?_(add|sub|inc|dec|min|max|and|or|xor|xchg|cmpxchg)")
_NEW_NAME = re.compile(r"atomic_(?:fetch_)?(\w+?)(?:_strong|_weak)?(_explicit)?")
_COMBINING: dict[str, _Combine] = {"add": np.add, "min": np.minimum, "max": np.maximum}
_COMBINING |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_STEPS = 40
"""For putting the items in order, which takes about as long as so many steps may."""
_COPY_SHIFT = 32
"""No offset in a local or private object has more bits, so those above can tell its copies apart."""


def find(signature: Signature) -> Operation | None:
    match = _OLD_NAME.fullmatch(signature.name) or _NEW_NAME.fullmatch(signature.name)
    if not (match and signature.parameters and signature.parameters[0].is_pointer):
        return None
    dtype = dtype_of(signature.parameters[0])
    if match[1] == "init":
        return lambda machine, pointer, value: machine.store(pointer, value, dtype.itemsize)
    if match[1] not in _FUNCTIONS:
        return None
    function, count = _FUNCTIONS[match[1]]
    is_sequential = match.re is _NEW_NAME and not match[2]

    def run(machine: LaunchMachine, pointer: Value, *arguments: Value) -> Value | None:
        orders = arguments[count : count + 1]
        if is_sequential or any(
            (each.data != MEMORY_ORDERS["memory_order_relaxed"]).any() for each in orders
        ):
            machine.races.is_fenced = True
        machine.spend(_STEPS)
        target = _Target(machine, pointer, dtype)
        result = function(target, *arguments[:count])
        if target.is_global:
            machine.races.signal()
        return result

    return run


class _Target:
    """The places at which the running items act."""

    def __init__(self, machine: LaunchMachine, pointer: Value, dtype: np.dtype[Any]) -> None:
        self._machine, self._pointer, self._dtype = machine, pointer, dtype
        self._held = dtype if dtype.kind == "f" else np.dtype(f"i{dtype.itemsize}")
        items = machine.items
        self._keys = pointer.data + np.zeros(items.count, np.int64)
        """Equal for the items that hit one place."""
        self.is_global = False
        for memory, lanes in machine.memories_at(pointer.data):
            if memory and memory.extent.space is not AddressSpace.GLOBAL:
                is_local = memory.extent.space is AddressSpace.LOCAL
                copies = items.of(machine.chunk.group) if is_local else items.index
                self._keys += np.where(lanes, copies << _COPY_SHIFT, 0)
            else:
                self.is_global = True

    def constant(self, number: int) -> Value:
        return uniform(number, self._held)

    def load(self, manner: Manner = Manner.ATOMIC) -> Value:
        return self._machine.load(self._pointer, self._held, 1, self._held.itemsize, manner).component(0)

    def store(self, value: Value) -> None:
        self._machine.store(self._pointer, value, self._held.itemsize, None, Manner.ATOMIC)

    def update(self, operand: Value, combine: _Combine, merge: _Combine | None = None) -> Value:
        """Gives the old values. `combine` must be associative, and `merge` does the same to marks."""
        held, turns = self.load(Manner.UPDATE), _Turns(self._keys)
        old, new = turns.taken(held.data.view(self._dtype), operand.data.view(self._dtype), combine)
        old_marks = new_marks = None
        if held.marks is not None or operand.marks is not None:
            marks = turns.taken(held.all_marks(), operand.all_marks(), merge or self._machine.marker.merge)
            old_marks, new_marks = map(if_any, marks)
        self.store(Value(new.view(self._held), new_marks))
        return Value(old.view(self._held), old_marks)

    def exchange(self, value: Value) -> Value:
        return self.update(value, _later, _later)

    def exchange_if(self, expected: Value, desired: Value) -> Value:
        """Gives the old values. Each outcome depends on those before, so this goes item by item."""
        machine, held = self._machine, self.load(Manner.EXCHANGE)
        first, wanted, offered = map(self._bits, (held, expected, desired))
        winners, sources = dict[int, int](), []
        for column, key in enumerate(self._keys.tolist()):
            sources.append(source := winners.get(key, -1))
            if wanted[column] == (first[column] if source < 0 else offered[source]):
                winners[key] = column
        columns = np.array(sources)
        old = chosen(columns < 0, held, picked(desired, columns))
        new = machine.marker.derived(desired.data, desired, old, expected)
        store_where(
            machine, unsigned(old.data) == unsigned(expected.data), self._pointer, new, Manner.EXCHANGE
        )
        return old

    def compare_exchange(self, expected_at: Value, desired: Value) -> Value:
        """Gives whether it succeeded. If not, the value that it found replaces the expected one."""
        machine = self._machine
        expected = machine.load(expected_at, self._held, 1, self._held.itemsize).component(0)
        old = self.exchange_if(expected, desired)
        succeeds = unsigned(old.data) == unsigned(expected.data)
        store_where(machine, ~succeeds, expected_at, old)
        return machine.marker.derived(succeeds, old, expected)

    def _bits(self, value: Value) -> list[int]:
        bits: list[int] = unsigned(value.data).tolist()
        return bits if len(bits) > 1 else bits * len(self._keys)


class _Turns:
    """The items in the order of their places, and those of one place in their own order."""

    def __init__(self, keys: Array) -> None:
        self._order = keys.argsort(kind="stable")
        ordered = keys[self._order]
        self._turns = np.arange(len(keys)) - ordered.searchsorted(ordered)

    def taken(self, held: Array, operands: Array, combine: _Combine) -> tuple[Array, Array]:
        """What each item finds at its place, and what it leaves there."""
        order, turns = self._order, self._turns
        held, left = (np.broadcast_to(each, order.shape)[order] for each in (held, operands))
        is_first = turns == 0
        left[is_first] = combine(held[is_first], left[is_first])
        for power in range(int(turns.max()).bit_length()):
            step = 1 << power
            left[step:] = np.where(turns[step:] >= step, combine(left[:-step], left[step:]), left[step:])
        old, new = np.empty_like(left), np.empty_like(left)
        old[order], new[order] = np.where(is_first, held, np.roll(left, 1)), left
        return old, new


def _later(earlier: Array, later: Array) -> Array:
    return later


def _updating(combine: _Combine) -> Callable[[_Target, Value], Value]:
    return lambda target, operand: target.update(operand, combine)


def _test_and_set(target: _Target) -> Value:
    old = target.exchange(target.constant(1))
    return Value(old.data != 0, old.marks)


_FUNCTIONS: dict[str, tuple[Callable[..., Value | None], int]] = {
    **{name: (_updating(combine), 1) for name, combine in _COMBINING.items()},
    "sub": (lambda target, operand: target.update(Value(-operand.data, operand.marks), np.add), 1),
    "inc": (lambda target: target.update(target.constant(1), np.add), 0),
    "dec": (lambda target: target.update(target.constant(-1), np.add), 0),
    **dict.fromkeys(("xchg", "exchange"), (_Target.exchange, 1)),
    "cmpxchg": (_Target.exchange_if, 2),
    "compare_exchange": (_Target.compare_exchange, 2),
    "load": (_Target.load, 0),
    "store": (_Target.store, 1),
    "flag_test_and_set": (_test_and_set, 0),
    "flag_clear": (lambda target: target.store(target.constant(0)), 0),
}
"""Each with the number of its arguments between the pointer and the memory order."""
