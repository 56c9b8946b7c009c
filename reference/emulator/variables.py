"""The variables of a function that need no memory, and the blocks after which their values still matter."""

from collections.abc import Collection, Sequence

from clref.reference.emulator.frontend.ir import Instruction, IrFunction, IrType, Operand, Shape


def promotable(function: IrFunction) -> set[Operand]:
    """The variables that are only ever loaded and stored whole."""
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


def live_after(function: IrFunction, variables: Collection[Operand]) -> list[set[Operand]]:
    """For each block, the variables that a later one may load before it stores them."""
    predecessors: list[list[int]] = [[] for _ in function.blocks]
    stored: list[set[Operand]] = []
    waiting: list[tuple[int, Operand]] = []
    for number, block in enumerate(function.blocks):
        for target in block[-1].blocks:
            predecessors[target].append(number)
        loads, stores = _uses(block, variables)
        stored.append(stores)
        waiting += [(number, each) for each in loads]
    live: list[set[Operand]] = [set() for _ in function.blocks]
    while waiting:
        number, variable = waiting.pop()
        for before in predecessors[number]:
            if variable not in live[before]:
                live[before].add(variable)
                if variable not in stored[before]:
                    waiting.append((before, variable))
    return live


def _uses(block: Sequence[Instruction], variables: Collection[Operand]) -> tuple[set[Operand], set[Operand]]:
    """The variables that the block loads before it stores them, and all that it stores."""
    loads, stores = set[Operand](), set[Operand]()
    for each in block:
        if each.opcode == "load" and each.operands[0] in variables and each.operands[0] not in stores:
            loads.add(each.operands[0])
        elif each.opcode == "store" and each.operands[1] in variables:
            stores.add(each.operands[1])
    return loads, stores
