"""LLVM's constants: operands of instructions, and the initial bytes of variables."""

import re

import numpy as np

from clref.layouts.dtypes import Array
from clref.reference.emulator.frontend.ir import Address, IrType, Literal, Shape
from clref.reference.emulator.frontend.syntax import Unsupported, split_list, unescaped, unquoted
from clref.reference.emulator.frontend.type_table import LaidOut, TypeTable, element_offset

EXPRESSION = re.compile(r"([a-z]+)((?: [a-z]+)*) \((.*)\)")
"""A constant expression: its opcode, its flags and its operands."""
_WORDS = {"true": 1, "false": 0, "null": 0, "zeroinitializer": 0}
_UNDEFINED = ("undef", "poison")


class NotFolded(Unsupported):
    """A constant expression that is neither a literal nor an address, so that it has to be executed."""


def constant(types: TypeTable, type_: IrType, text: str) -> Literal | Address:
    if type_.shape not in (Shape.SCALAR, Shape.VECTOR):
        raise Unsupported("a struct or an array as a value")
    if text.startswith("@"):
        return Address(type_, unquoted(text[1:]))
    shape = (type_.count, 1) if type_.shape is Shape.VECTOR else (1,)
    if text in _UNDEFINED:
        return _literal(type_, np.zeros(shape, type_.dtype), np.ones(shape, bool))
    if text.startswith("<"):
        return _vector(type_, [_typed(types, each) for each in split_list(text[1:-1])])
    if expression := EXPRESSION.fullmatch(text):
        return _folded(types, type_, expression[1], expression[3])
    return _literal(type_, np.full(shape, _number(type_, text), type_.dtype))


def initial_bytes(types: TypeTable, laid_out: LaidOut, text: str) -> tuple[Array, dict[int, Address]]:
    """The bytes of an initialiser, in which what is undefined is 0, and the addresses among them."""
    data, pointers = np.zeros(laid_out.type.size_bytes, np.uint8), dict[int, Address]()

    def fill(offset: int, part: LaidOut, value: str) -> None:
        if value == "zeroinitializer" or value in _UNDEFINED:
            return
        if value.startswith('c"'):
            data[offset : offset + part.type.size_bytes] = np.frombuffer(unescaped(value[2:-1]), np.uint8)
        elif part.type.shape is Shape.AGGREGATE:
            items = split_list(value[2:-2] if value.startswith("<{") else value[1:-1])
            for index, item in enumerate(items):
                start = index * part.element.type.size_bytes if part.element else part.fields[index][0]
                fill(offset + start, *types.leading(item))
        elif isinstance(found := constant(types, part.type, value), Address):
            pointers[offset] = found
        else:
            data[offset : offset + found.data.nbytes] = found.data.reshape(-1).view(np.uint8)

    fill(0, laid_out, text)
    data.flags.writeable = False
    return data, pointers


def _literal(type_: IrType, data: Array, undefined: Array | None = None) -> Literal:
    # Modules are cached, so nobody may change them.
    data.flags.writeable = False
    if undefined is None or not undefined.any():
        return Literal(type_, data)
    undefined.flags.writeable = False
    return Literal(type_, data, undefined)


def _typed(types: TypeTable, text: str) -> Literal | Address:
    laid_out, value = types.leading(text)
    return constant(types, laid_out.type, value)


def _number(type_: IrType, text: str) -> int | float | np.generic:
    if text in _WORDS:
        return _WORDS[text]
    if type_.dtype.kind != "f":
        return int(text)
    if text.startswith("0xH"):
        return np.uint16(int(text[3:], 16)).view(np.float16)
    if not text.startswith("0x"):
        return float(text)
    # A float is written as the double of the same value. A conversion would quieten a signalling NaN.
    bits = int(text, 16)
    if type_.size_bytes == 4 and bits >> 52 & 0x7FF == 0x7FF:
        return np.uint32(bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF).view(np.float32)
    return np.uint64(bits).view(np.float64)


def _vector(type_: IrType, components: list[Literal | Address]) -> Literal:
    literals = [each for each in components if isinstance(each, Literal)]
    if len(literals) != len(components):
        raise Unsupported("a constant vector that holds an address")
    undefined = np.array([[each.undefined is not None] for each in literals])
    return _literal(type_, np.array([each.data for each in literals]), undefined)


def _folded(types: TypeTable, type_: IrType, opcode: str, operands: str) -> Literal | Address:
    if opcode == "splat":
        return _vector(type_, [_typed(types, operands)] * type_.count)
    if opcode == "getelementptr":
        pointee, base, *rest = split_list(operands)
        indices = [_typed(types, each) for each in rest]
        numbers = [int(each.data[0]) for each in indices if isinstance(each, Literal)]
        if len(numbers) == len(indices):
            return _moved(_typed(types, base), element_offset(types[pointee], numbers)[0])
    if opcode in ("addrspacecast", "ptrtoint", "inttoptr", "bitcast"):
        source = _typed(types, operands.rpartition(" to ")[0])
        if isinstance(source, Address):
            if source.type == type_:
                return source
        elif opcode != "bitcast":
            return _literal(type_, source.data.view(f"u{source.type.size_bytes}").astype(type_.dtype))
        elif source.undefined is None:
            data = source.data.reshape(-1).view(type_.dtype)
            return _literal(type_, data.reshape(-1, 1) if type_.shape is Shape.VECTOR else data)
    raise NotFolded(f"the constant expression {opcode} ({operands})")


def _moved(pointer: Literal | Address, offset_bytes: int) -> Literal | Address:
    if isinstance(pointer, Address):
        return Address(pointer.type, pointer.variable, pointer.offset_bytes + offset_bytes)
    return _literal(pointer.type, pointer.data + offset_bytes, pointer.undefined)
