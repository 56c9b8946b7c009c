"""Turn a function's instructions into Python closures. No text of the kernel ever becomes code."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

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
    Function,
    Instruction,
    IrType,
    Literal,
    Operand,
    Register,
    Shape,
)
from clref.reference.emulator.frontend.mangling import demangle
from clref.reference.emulator.items import Cell
from clref.reference.emulator.machine import Machine
from clref.reference.emulator.memory import Extent, pointer_to
from clref.reference.emulator.operations import Operation, operation_for
from clref.reference.emulator.ordering import order_of
from clref.reference.emulator.program import Translation
from clref.reference.emulator.routine import Action, Block, Jump, Routine
from clref.reference.emulator.value import Value, if_any, uniform
from clref.reference.emulator.watch import NOWHERE

_KERNEL_BODY = "__clang_ocl_kern_imp_"
_VOID = IrType(Shape.VOID, 0, 1, np.dtype(np.uint8))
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

    def __init__(self, translation: Translation, function: Function, callers: tuple[str, ...]) -> None:
        self._translation, self._function, self._callers = translation, function, callers
        self._routine = Routine(demangle(function.name)[0].removeprefix(_KERNEL_BODY))
        self._routine.starts = [None] * function.register_count
        self._promoted = _promotable(function)
        self._partial = find_partial(function.blocks, self._promoted)
        self._private: set[Operand] = set()
        """The pointers that are known to point into this function's own variables."""
        self._fixed: set[Operand] = set()
        self._at = next((each.at for block in function.blocks for each in block if each.at), NOWHERE)
        self._order = order_of([block[-1].blocks for block in function.blocks])
        self._homes = dict.fromkeys(function.parameters, 0)
        self._cells: dict[Operand, int] = {}
        self._phis = collections.defaultdict[int, list[tuple[Register, Operand]]](list)

    def routine(self) -> Routine:
        function, routine = self._function, self._routine
        if function.result.shape is not Shape.VOID:
            routine.result = self._cell(function.result, Remark(self._at, "returns no value"))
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
            blocks[place] = Block([], actions.go_to(places[header]), loop=line)
        routine.blocks = [blocks[place] for place in range(len(blocks))]
        return routine

    def _from_other_blocks(self, number: int) -> list[Register]:
        used = [each for one in self._function.blocks[number] if one.opcode != "phi" for each in one.operands]
        used += [operand for _, operand in self._phis[number]]
        registers = dict.fromkeys(
            each for each in used if isinstance(each, Register) and each not in self._fixed
        )
        return [each for each in registers if self._homes[each] != number]

    def _add(self, start: Callable[[Machine], Any]) -> int:
        self._routine.starts.append(start)
        return len(self._routine.starts) - 1

    def _cell(self, kind: IrType, origin: Remark | None = None) -> int:
        def start(machine: Machine) -> Cell:
            return Cell(machine.everyone, _undefined(machine, kind, origin))

        return self._add(start)

    def _entry(self, operand: Operand) -> int:
        if isinstance(operand, Register):
            return operand.number
        if isinstance(operand, Address):
            pointer = uniform(self._translation.address(operand), np.int64)
            return self._add(lambda machine: pointer)
        origin = Remark(self._at, "leaves a value undefined")
        return self._add(lambda machine: _literal(machine, operand, origin))

    def _declare(self, alloca: Instruction) -> None:
        assert alloca.result and alloca.allocated
        self._fixed.add(alloca.result)
        self._private.add(alloca.result)
        if alloca.result in self._promoted:
            self._cells[alloca.result] = self._cell(alloca.allocated)
            return
        extent = Extent(
            alloca.name or "a temporary", AddressSpace.PRIVATE, alloca.allocated.size_bytes, alloca.at
        )
        pointer = uniform(pointer_to(self._translation.add_object(extent)), np.int64)
        self._routine.starts[alloca.result.number] = lambda machine: pointer

    def _block(self, number: int) -> Block:
        *body, last = self._function.blocks[number]
        made = self._prologue() if number == 0 else []
        made += [
            actions.load_cell(each.number, self._outliving[each]) for each in self._from_other_blocks(number)
        ]
        for instruction in body:
            self._at = instruction.at or self._at
            if instruction not in self._partial.dropped:
                made.append(self._action(instruction))
            if instruction.result in self._outliving:
                assert instruction.result
                made.append(
                    actions.store_cell(self._outliving[instruction.result], instruction.result.number)
                )
        made += [
            actions.store_cell(self._cells[phi], self._entry(operand)) for phi, operand in self._phis[number]
        ]
        self._at = last.at or self._at
        if last.opcode == "ret" and last.operands and self._routine.result is not None:
            made.append(actions.store_cell(self._routine.result, self._entry(last.operands[0])))
        lines = frozenset(each.at for each in body if each.at and each.opcode != "alloca")
        return Block(made, self._jump(number, last), lines)

    def _prologue(self) -> list[Action]:
        """A struct that is passed by value becomes the function's own copy."""
        made = []
        for place, kind in self._function.by_value.items():
            number = self._translation.add_object(
                Extent("a struct parameter", AddressSpace.PRIVATE, kind.size_bytes)
            )
            copy = uniform(pointer_to(number), np.int64)

            def own(
                machine: Machine, source: Value, copy: Value = copy, size: int = kind.size_bytes
            ) -> Value:
                copy_bytes(machine, copy, source, size)
                return copy

            made.append(actions.apply(own, place, [place], self._at))
        kept = [each for each in self._function.parameters if each in self._outliving]
        return made + [actions.store_cell(self._outliving[each], each.number) for each in kept]

    def _action(self, instruction: Instruction) -> Action:
        opcode, result, operands = instruction.opcode, instruction.result, instruction.operands
        target = result.number if result else None
        if opcode == "store":
            return self._store(instruction)
        if result and opcode == "alloca":
            origin = Remark(self._at, f"declares {instruction.name or 'a value'} without giving it a value")
            if result not in self._promoted:
                return actions.apply(
                    lambda machine, pointer: actions.forget(machine, pointer, origin),
                    None,
                    [result.number],
                    self._at,
                )
            kind = instruction.allocated
            assert kind
            return actions.store_cell(
                self._cells[result], self._add(lambda machine: _undefined(machine, kind, origin))
            )
        if result and (opcode == "phi" or (opcode == "load" and operands[0] in self._promoted)):
            return actions.load_cell(result.number, self._cells[result if opcode == "phi" else operands[0]])
        if result and opcode in ("getelementptr", "addrspacecast") and operands[0] in self._private:
            self._private.add(result)
        if opcode == "load":
            operation: Operation | None = actions.loading(instruction, self._partial.loads.get(instruction))
        else:
            operation = self._callee(instruction) if opcode == "call" else operation_for(instruction)
        if operation is None:
            what = demangle(instruction.name)[0] if opcode == "call" else f"LLVM's instruction {opcode}"
            raise EmulatorLimit(f"the emulator lacks {what}, which {self._at} needs")
        return actions.apply(operation, target, list(map(self._entry, operands)), self._at)

    def _store(self, store: Instruction) -> Action:
        value, pointer = store.operands
        if pointer in self._promoted:
            return actions.store_cell(self._cells[pointer], self._entry(value))
        if pointer not in self._private:
            self._translation.store_lines.add(self._at)
        partial = self._partial.stores.get(store)
        operands = [partial.value, pointer, *filter(None, [partial.place])] if partial else [value, pointer]
        return actions.apply(
            actions.storing(store, partial), None, list(map(self._entry, operands)), self._at
        )

    def _callee(self, call: Instruction) -> Operation | None:
        translation = self._translation
        if call.name in translation.module.functions:
            routine = _routine(translation, call.name, self._callers)
            return actions.calling(routine, Remark(self._at, f"calls {routine.name}"))
        name, parameters = demangle(call.name)
        if name.startswith(_STORING):
            translation.store_lines.add(self._at)
        translation.uses_sub_groups |= "sub_group" in name
        translation.has_fusable |= name.rsplit(".", 1)[0] in _FUSABLE
        result = call.result.type if call.result else _VOID
        return find_builtin(Signature(name, parameters, tuple(each.type for each in call.operands), result))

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


def _promotable(function: Function) -> set[Operand]:
    """The variables that are only ever loaded and stored whole, and so need no memory."""
    instructions = [each for block in function.blocks for each in block]
    kinds: dict[Operand, IrType] = {
        each.result: each.allocated
        for each in instructions
        if each.result and each.allocated and each.allocated.shape is not Shape.AGGREGATE
    }
    for instruction in instructions:
        others: Sequence[Operand] = instruction.operands
        if (
            instruction.opcode == "load"
            and instruction.result
            and kinds.get(others[0]) == instruction.result.type
        ):
            continue
        if instruction.opcode == "store" and kinds.get(others[1]) == others[0].type:
            others = others[:1]
        for operand in others:
            kinds.pop(operand, None)
    return set(kinds)


def _undefined(machine: Machine, kind: IrType, origin: Remark | None) -> Value:
    shape = (kind.count, 1) if kind.shape is Shape.VECTOR else (1,)
    data = np.full(kind.count * kind.dtype.itemsize, machine.settings.fill, np.uint8).view(kind.dtype)
    mark = machine.marker.origin(Hazard.UNINITIALISED, origin) if origin else 0
    return Value(data.reshape(shape), np.full(shape, mark, np.int32) if mark else None)


def _literal(machine: Machine, literal: Literal, origin: Remark) -> Value:
    data = machine.noise.literal(literal.data) if machine.noise else literal.data
    if literal.undefined is None:
        return Value(data)
    return Value(
        data, if_any(literal.undefined * np.int32(machine.marker.origin(Hazard.UNINITIALISED, origin)))
    )
