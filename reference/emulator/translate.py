"""Turn a function's instructions into Python closures. No text of the kernel ever becomes code."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import Hazard, Remark
from clref.reference.emulator import actions
from clref.reference.emulator.builtins.intrinsics import copy_bytes
from clref.reference.emulator.builtins.lookup import find_builtin
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.components import find_partial
from clref.reference.emulator.frontend.ir import (
    Address,
    AddressSpace,
    Instruction,
    IrFunction,
    IrType,
    Literal,
    Operand,
    Register,
    Shape,
)
from clref.reference.emulator.frontend.mangling import demangle
from clref.reference.emulator.frontend.type_table import VOID
from clref.reference.emulator.items import PlainVariable
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.memory import Extent, pointer_to
from clref.reference.emulator.operations import Operation, operation_for
from clref.reference.emulator.ordering import order_of
from clref.reference.emulator.program import Translation
from clref.reference.emulator.routine import Action, Block, Jump, Routine
from clref.reference.emulator.value import Value, if_any, uniform
from clref.reference.emulator.variables import live_after, promotable
from clref.reference.emulator.watch import NOWHERE

_KERNEL_BODY = "__clang_ocl_kern_imp_"
_STORING = ("vstore", "intel_sub_group_block_write", "write_image", "atom", "async_work_group")
_FUSABLE = ("mad", "llvm.fmuladd", "mix", "smoothstep", "dot", "cross")


def kernel_routine(translation: Translation, entry: str) -> Routine:
    """Clang gives a kernel a wrapper that only calls its body."""
    body = _KERNEL_BODY + entry
    return _routine(translation, body if body in translation.module.functions else entry, ())


def _routine(translation: Translation, name: str, callers: tuple[str, ...]) -> Routine:
    if name in callers:
        raise EmulatorLimit(f"the function {name} calls itself, which OpenCL C does not allow")
    if name not in translation.routines:
        translator = _Translator(translation, translation.module.functions[name], (*callers, name))
        translation.routines[name] = translator.routine()
    return translation.routines[name]


class _Translator:
    """Each operand gets an entry of the frame. A register that outlives its block also gets a cell there."""

    def __init__(self, translation: Translation, function: IrFunction, callers: tuple[str, ...]) -> None:
        self._translation, self._function, self._callers = translation, function, callers
        self._routine = Routine(demangle(function.name)[0].removeprefix(_KERNEL_BODY))
        self._routine.constants = [None] * function.register_count
        self._promoted = promotable(function)
        self._live_after = live_after(function, self._promoted)
        self._partial = find_partial(function.blocks, self._promoted)
        self._private: set[Operand] = set()
        """The pointers that are known to point into this function's own variables."""
        self._fixed: set[Operand] = set()
        self._at = next((each.at for block in function.blocks for each in block if each.at), NOWHERE)
        self._order = order_of([block[-1].blocks for block in function.blocks])
        self._homes = dict.fromkeys(function.parameters, 0)
        self._cells: dict[Operand, int] = {}
        self._phis = collections.defaultdict[int, list[tuple[Register, Operand]]](list)
        self._declared: dict[Operand, tuple[IrType, Remark]] = {}
        self._aliases: dict[Register, int] = {}
        """The entries of the present block's loads from variables whose values it had already."""
        self._held: dict[Operand, int] = {}
        self._changed: dict[Operand, None] = {}

    def routine(self) -> Routine:
        function, routine = self._function, self._routine
        if function.result.shape is not Shape.VOID:
            routine.result = self._cell(function.result)
        for number, block in enumerate(function.blocks):
            for instruction in block:
                if instruction.result:
                    self._homes[instruction.result] = number
                if instruction.opcode == "alloca":
                    self._declare(instruction)
                elif instruction.opcode == "phi" and instruction.result:
                    self._cells[instruction.result] = self._cell(instruction.result.type)
                    for source, operand in zip(instruction.blocks, instruction.operands, strict=True):
                        self._phis[source].append((instruction.result, operand))
        self._outliving = {
            operand: self._cell(operand.type)
            for number in range(len(function.blocks))
            for operand in self._from_other_blocks(number)
        }
        places = self._order.places
        blocks = {places[number]: self._block(number) for number in range(len(function.blocks))}
        for header, place in self._order.latches.items():
            line = next((each.at for each in function.blocks[header] if each.at), self._at)
            blocks[place] = Block([], actions.go_to(places[header]), 1, loop=line)
        routine.blocks = [blocks[place] for place in range(len(blocks))]
        return routine

    def _from_other_blocks(self, number: int) -> list[Register]:
        used = [each for one in self._function.blocks[number] if one.opcode != "phi" for each in one.operands]
        used += [operand for _, operand in self._phis[number]]
        registers = dict.fromkeys(
            each for each in used if isinstance(each, Register) and each not in self._fixed
        )
        return [each for each in registers if self._homes[each] != number]

    def _constant(self, value: Value | None) -> int:
        self._routine.constants.append(value)
        return len(self._routine.constants) - 1

    def _add(self, start: Callable[[LaunchMachine], Any]) -> int:
        self._routine.starts[entry := self._constant(None)] = start
        return entry

    def _cell(self, kind: IrType) -> int:
        """Each item stores into it before it loads from it, so its first value means nothing."""
        first = Value(_filled(kind.dtype, _shape(kind), 0))
        return self._add(lambda machine: PlainVariable(machine.everyone, first))

    def _cell_of(self, variable: Operand) -> int:
        if variable not in self._cells:
            self._cells[variable] = self._cell(self._declared[variable][0])
        return self._cells[variable]

    def _entry(self, operand: Operand) -> int:
        if isinstance(operand, Register):
            return self._aliases.get(operand, operand.number)
        if isinstance(operand, Address):
            return self._constant(uniform(self._translation.address(operand), np.int64))
        if operand.undefined is None and operand.data.dtype.kind != "f":
            return self._constant(Value(operand.data))
        origin = Remark(self._at, "leaves a value undefined")
        return self._add(lambda machine: _literal(machine, operand, origin))

    def _declare(self, alloca: Instruction) -> None:
        assert alloca.result and alloca.allocated
        self._fixed.add(alloca.result)
        self._private.add(alloca.result)
        origin = Remark(
            alloca.at or self._at, f"declares {alloca.name or 'a value'} without giving it a value"
        )
        self._declared[alloca.result] = alloca.allocated, origin
        if alloca.result not in self._promoted:
            extent = Extent(
                alloca.name or "a temporary", AddressSpace.PRIVATE, alloca.allocated.size_bytes, alloca.at
            )
            pointer = uniform(pointer_to(self._translation.add_object(extent)), np.int64)
            self._routine.constants[alloca.result.number] = pointer

    def _block(self, number: int) -> Block:
        """Within a block a variable is only a name for an entry. Its cell is written once, at the end."""
        *body, last = self._function.blocks[number]
        self._aliases, self._held, self._changed = {}, {}, {}
        made = self._prologue() if number == 0 else []
        made += [
            actions.load_cell(each.number, self._outliving[each]) for each in self._from_other_blocks(number)
        ]
        for instruction in body:
            self._at = instruction.at or self._at
            if instruction not in self._partial.dropped and (action := self._action(instruction)):
                made.append(action)
            if instruction.result in self._outliving:
                assert instruction.result
                made.append(
                    actions.store_cell(self._outliving[instruction.result], self._entry(instruction.result))
                )
        made += [
            actions.store_cell(self._cell_of(each), self._value_of(each))
            for each in self._changed
            if each in self._live_after[number]
        ]
        made += [
            actions.store_cell(self._cells[phi], self._entry(operand)) for phi, operand in self._phis[number]
        ]
        self._at = last.at or self._at
        if last.opcode == "ret" and last.operands and self._routine.result is not None:
            made.append(actions.store_cell(self._routine.result, self._entry(last.operands[0])))
        lines = frozenset(each.at for each in body if each.at and each.opcode != "alloca")
        return Block(made, self._jump(number, last), len(body) + 1, lines)

    def _value_of(self, variable: Operand) -> int:
        """The entry that holds a variable which this block has declared, stored or loaded."""
        if variable not in self._held:
            kind, origin = self._declared[variable]
            self._held[variable] = self._add(lambda machine: _undefined(machine, kind, origin))
        return self._held[variable]

    def _load_variable(self, variable: Operand, result: Register) -> Action | None:
        if variable in self._held or variable in self._changed:
            self._aliases[result] = self._value_of(variable)
            return None
        self._held[variable] = result.number
        return actions.load_cell(result.number, self._cell_of(variable))

    def _prologue(self) -> list[Action]:
        """A struct that is passed by value becomes the function's own copy."""
        made = []
        for place, kind in self._function.by_value.items():
            number = self._translation.add_object(
                Extent("a struct parameter", AddressSpace.PRIVATE, kind.size_bytes)
            )
            copy = uniform(pointer_to(number), np.int64)

            def own(
                machine: LaunchMachine, source: Value, copy: Value = copy, size: int = kind.size_bytes
            ) -> Value:
                copy_bytes(machine, copy, source, size)
                return copy

            made.append(actions.apply(own, place, [place], self._at))
        kept = [each for each in self._function.parameters if each in self._outliving]
        return made + [actions.store_cell(self._outliving[each], each.number) for each in kept]

    def _action(self, instruction: Instruction) -> Action | None:
        opcode, result, operands = instruction.opcode, instruction.result, instruction.operands
        target = result.number if result else None
        if opcode == "store":
            return self._store(instruction)
        if result and result in self._promoted:
            self._changed[result] = None
            return None
        if result and opcode == "alloca":
            forget = functools.partial(actions.forget, origin=self._declared[result][1])
            return actions.apply(forget, None, [result.number], self._at)
        if result and opcode == "phi":
            return actions.load_cell(result.number, self._cells[result])
        if result and opcode == "load" and operands[0] in self._promoted:
            return self._load_variable(operands[0], result)
        if result and opcode in ("getelementptr", "addrspacecast") and operands[0] in self._private:
            self._private.add(result)
        if opcode == "load":
            operation = actions.loading(instruction, self._partial.loads.get(instruction))
        else:
            operation = self._callee(instruction) if opcode == "call" else operation_for(instruction)
        return actions.apply(operation, target, list(map(self._entry, operands)), self._at)

    def _store(self, store: Instruction) -> Action | None:
        value, pointer = store.operands
        if pointer in self._promoted:
            self._held[pointer], self._changed[pointer] = self._entry(value), None
            return None
        if pointer not in self._private:
            self._translation.store_lines.add(self._at)
        partial = self._partial.stores.get(store)
        operands = [partial.value, pointer, *filter(None, [partial.place])] if partial else [value, pointer]
        return actions.apply(
            actions.storing(store, partial), None, list(map(self._entry, operands)), self._at
        )

    def _callee(self, call: Instruction) -> Operation:
        translation = self._translation
        if call.name in translation.module.functions:
            routine = _routine(translation, call.name, self._callers)
            return actions.calling(routine, Remark(self._at, f"calls {routine.name}"))
        name, parameters = demangle(call.name)
        if name.startswith(_STORING):
            translation.store_lines.add(self._at)
        translation.uses_sub_groups |= "sub_group" in name
        translation.has_fusable |= name.rsplit(".", 1)[0] in _FUSABLE
        result = call.result.type if call.result else VOID
        builtin = find_builtin(
            Signature(name, parameters, tuple(each.type for each in call.operands), result)
        )
        if builtin is None:
            raise EmulatorLimit(f"the emulator lacks {name}, which {self._at} needs")
        return builtin

    def _jump(self, number: int, last: Instruction) -> Jump:
        targets = [self._order.destination(number, each) for each in last.blocks]
        if last.opcode == "switch":
            cases = [int(each.data[0]) for each in last.operands[1:] if isinstance(each, Literal)]
            return actions.switching(self._entry(last.operands[0]), cases, targets, self._at)
        if last.opcode == "br" and last.operands:
            return actions.branching(self._entry(last.operands[0]), targets[0], targets[1], self._at)
        if last.opcode == "br":
            return actions.go_to(targets[0])
        return actions.leaving(self._at if last.opcode == "unreachable" else None)


def _undefined(machine: LaunchMachine, kind: IrType, origin: Remark) -> Value:
    data = _filled(kind.dtype, _shape(kind), machine.settings.fill)
    mark = machine.marker.origin(Hazard.UNINITIALISED, origin)
    return Value(data, np.full(data.shape, mark, np.int32) if mark else None)


def _shape(kind: IrType) -> tuple[int, ...]:
    return (kind.count, 1) if kind.shape is Shape.VECTOR else (1,)


@functools.cache
def _filled(dtype: np.dtype[Any], shape: tuple[int, ...], byte: int) -> Array:
    return np.full(shape[0] * dtype.itemsize, byte, np.uint8).view(dtype).reshape(shape)


def _literal(machine: LaunchMachine, literal: Literal, origin: Remark) -> Value:
    data = machine.noise.literal(literal.data) if machine.noise else literal.data
    if literal.undefined is None:
        return Value(data)
    return Value(
        data, if_any(literal.undefined * np.int32(machine.marker.origin(Hazard.UNINITIALISED, origin)))
    )
