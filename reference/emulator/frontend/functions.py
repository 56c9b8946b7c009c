"""Parse the text of one function."""

import functools
import re
from collections.abc import Callable

from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.frontend.ir import (
    Instruction,
    IrFunction,
    IrType,
    Literal,
    Operand,
    Register,
    Shape,
)
from clref.reference.emulator.frontend.literals import EXPRESSION, NotFolded, constant
from clref.reference.emulator.frontend.metadata import Metadata
from clref.reference.emulator.frontend.syntax import NAME, Unsupported, bracket_end, split_list, unquoted
from clref.reference.emulator.frontend.type_table import (
    BOOL,
    POINTER,
    VOID,
    TypeTable,
    element_offset,
    scalar_type,
    vector_type,
)

ARITHMETIC = frozenset(
    ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "shl", "lshr", "ashr", "and", "or", "xor")
) | {"fadd", "fsub", "fmul", "fdiv", "frem"}
CASTS = frozenset(("trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp")) | {
    "ptrtoint",
    "inttoptr",
    "bitcast",
    "addrspacecast",
}

LACKING = "lacking: "
"""A call of a function whose name starts so stands for code that needs what the rest of the name says."""
SIGNS_OF_LIMITS = (LACKING, " asm ", "_block_invoke", "spirv.Pipe", "spirv.Queue")
"""Text of the IR that shows, without parsing it, that some function is beyond the emulator."""
OTHER_IMAGES = r"image(?:3d|[12]d(?:_array|_msaa|_depth)+)"
"""The kinds that the emulator lacks."""

_FLAGS = (
    "nsw|nuw|nusw|volatile|inbounds|exact|disjoint|nneg|samesign|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc"
)
_INSTRUCTION = re.compile(rf"(?m)^  (?:(%{NAME}) = )?(?:tail )?(\w+)((?: (?:{_FLAGS})\b)*) ?(.*)|^(\d+):")
_SWITCH = re.compile(r"(?m)^(  switch .*) \[$((?:\n    .*)*)\n  \]")
_DECLARED = re.compile(r"#dbg_declare\(ptr (%\d+), !(\d+)")
_ATTRIBUTES = re.compile(
    r"(?:(?:align \d+|noundef|signext|zeroext|noalias|nonnull|readonly|writeonly|readnone|writable|immarg"
    r"|dead_on_unwind|dead_on_return|returned|inreg|spir_func|spir_kernel|dso_local|internal|private|weak"
    r"|linkonce_odr|weak_odr|available_externally|hidden|protected"
    rf"|(?:byval|sret|captures|dereferenceable|dereferenceable_or_null|nofpclass|range)\([^)]*\)|{_FLAGS}) )*"
)
_OTHER_IMAGE = re.compile(rf"\docl_({OTHER_IMAGES})_")
_CALLEE = re.compile(rf"([@%])({NAME})\(")


def parse_function(name: str, text: str, types: TypeTable, metadata: Metadata) -> IrFunction:
    """`text` runs from `define` to the closing brace."""
    reader = _Reader(types, metadata)
    try:
        return reader.function(name, text)
    except Unsupported as error:
        where = reader.at or reader.function_at or name
        raise EmulatorLimit(f"{where}: the emulator cannot run {error}") from None


@functools.cache
def _kept_flags(words: str) -> frozenset[str]:
    return frozenset(words.split()) & {"nsw", "volatile"}


def _without_metadata(text: str) -> tuple[str, str]:
    """Only a name in quotes can hold the mark that starts the metadata."""
    after_names = text.rfind('"') + 1
    operands, _, attached = text[after_names:].partition(", !")
    return text[:after_names] + operands, attached


def _skip_attributes(text: str) -> str:
    match = _ATTRIBUTES.match(text)
    return text[match.end() :] if match else text


class _Reader:
    def __init__(self, types: TypeTable, metadata: Metadata) -> None:
        self.types, self.metadata = types, metadata
        self.at: SourceLine | None = None
        self.function_at: SourceLine | None = None
        self.flags: frozenset[str] = frozenset()
        self.target = ""
        """The name of the present instruction's result."""
        self.registers: dict[str, Register] = {}
        self.operands: dict[str, Operand] = {}
        """By their text, with the type."""
        self.places: dict[str, int] = {}
        self.declared: dict[str, str] = {}
        self.hoisted: list[Instruction] = []
        """Constant expressions that have to be executed. They open the function."""

    def function(self, name: str, text: str) -> IrFunction:
        header, _, body = text.partition("\n")
        if subprogram := re.search(r'!dbg !(\d+)[^"]*$', header):
            self.function_at = self.metadata.declaration(subprogram[1])[1]
        result, rest = self.types.leading(_skip_attributes(header.removeprefix("define ")))
        parameters, by_value = [], {}
        for place, item in enumerate(self._call_parts(rest)[1]):
            if item == "...":
                raise Unsupported("a function with a variable number of arguments")
            parameters.append(self._register(item.rpartition(" ")[2], self.types.leading(item)[0].type))
            if copied := re.search(r"byval\((.*?)\) ", item):
                by_value[place] = self.types[copied[1]].type
        blocks = self._blocks(body, f"%{len(parameters)}")
        return IrFunction(name, tuple(parameters), by_value, result.type, blocks, len(self.registers))

    def _blocks(self, body: str, entry: str) -> tuple[tuple[Instruction, ...], ...]:
        if "\n  ]" in body:
            body = _SWITCH.sub(lambda match: match[1] + match[2].replace("\n    ", ", "), body)
        lines = _INSTRUCTION.findall(body)
        labels = [entry, *(f"%{line[4]}" for line in lines if line[4])]
        self.places = {label: place for place, label in enumerate(labels)}
        self.declared = dict(_DECLARED.findall(body))
        blocks: list[list[Instruction]] = [[]]
        for target, opcode, flags, rest, label in lines:
            if label:
                blocks.append([])
                continue
            operands, attached = _without_metadata(rest)
            has_line = attached.startswith("dbg !")
            self.at = self.metadata.location(attached[5:].partition(",")[0]) if has_line else None
            blocks[-1].append(self._instruction(target, opcode, flags, operands))
        blocks[0][:0] = self.hoisted
        return tuple(map(tuple, blocks))

    def _instruction(self, target: str, opcode: str, flags: str, text: str) -> Instruction:
        if opcode not in _OPCODES:
            raise Unsupported(f"LLVM's instruction {opcode}")
        self.target, self.flags = target, _kept_flags(flags)
        return _OPCODES[opcode](self, opcode, text)

    def _register(self, name: str, type_: IrType) -> Register:
        if name not in self.registers:
            if type_.shape is Shape.AGGREGATE:
                raise Unsupported("a struct or an array as a value")
            self.registers[name] = Register(type_, len(self.registers))
        return self.registers[name]

    def _result(self, type_: IrType) -> Register:
        return self._register(self.target, type_)

    def _operand(self, text: str) -> Operand:
        """From a type, perhaps attributes, and a value."""
        found = self.operands.get(text)
        if found is None:
            found = self.registers.get(text[text.rfind(" ") + 1 :])
        if found is None:
            laid_out, value = self.types.leading(text)
            found = self.operands[text] = self._value(laid_out.type, _skip_attributes(value))
        return found

    def _value(self, type_: IrType, text: str) -> Operand:
        if text.startswith("%"):
            return self._register(text, type_)
        try:
            return constant(self.types, type_, text)
        except NotFolded:
            expression = EXPRESSION.fullmatch(text)
            if not expression:
                raise
        return self._hoist(*expression.groups())

    def _hoist(self, opcode: str, flags: str, text: str) -> Register:
        if opcode in ARITHMETIC:
            first, second = split_list(text)
            text = f"{first}, {self.types.leading(second)[1]}"
        name, interrupted = f"{opcode} {text}", (self.target, self.flags)
        if name not in self.registers:
            self.hoisted.append(self._instruction(name, opcode, flags, text))
        self.target, self.flags = interrupted
        return self.registers[name]

    def _two(self, text: str) -> tuple[Operand, Operand]:
        """Operands of which only the first has a type."""
        first, second = _split(text)
        left = self._operand(first)
        return left, self.registers.get(second) or self._value(left.type, second)

    def _place(self, label: str) -> int:
        return self.places[label.removeprefix("label ")]

    def _call_parts(self, text: str) -> tuple[str, list[str]]:
        callee = _CALLEE.search(text)
        if not callee or callee[1] == "%":
            raise Unsupported("a call through a pointer")
        end = bracket_end(text, callee.end() - 1)
        return unquoted(callee[2]), split_list(text[callee.end() : end - 1])

    def alloca(self, opcode: str, text: str) -> Instruction:
        allocated, *rest = _split(text)
        if len(rest) != 1:
            raise Unsupported("an array whose length is not a constant")
        variable = self.declared.get(self.target)
        name, self.at = self.metadata.declaration(variable) if variable else ("", None)
        alignment, type_ = int(rest[0].removeprefix("align ")), self.types[allocated].type
        return Instruction(opcode, self._result(POINTER), (), self.at, name, self.flags, alignment, type_)

    def load(self, opcode: str, text: str) -> Instruction:
        loaded, pointer, alignment = self._access(text)
        operands, result = (self._operand(pointer),), self._result(self.types[loaded].type)
        return Instruction(opcode, result, operands, self.at, "", self.flags, alignment)

    def store(self, opcode: str, text: str) -> Instruction:
        value, pointer, alignment = self._access(text)
        operands = (self._operand(value), self._operand(pointer))
        return Instruction(opcode, None, operands, self.at, "", self.flags, alignment)

    def _access(self, text: str) -> tuple[str, str, int]:
        if text.startswith("atomic "):
            raise Unsupported("an access to an atomic object without an atomic function")
        first, pointer, alignment = _split(text)
        return first, pointer, int(alignment[len("align ") :])

    def getelementptr(self, opcode: str, text: str) -> Instruction:
        pointee, *rest = _split(text)
        base, *indices = map(self._operand, rest)
        numbers = [
            int(each.data[0]) if isinstance(each, Literal) and each.undefined is None else None
            for each in indices
        ]
        offset, scales = element_offset(self.types[pointee], numbers)
        operands = (base, *(each for each, number in zip(indices, numbers, strict=True) if number is None))
        return Instruction(
            opcode, self._result(POINTER), operands, self.at, scales=scales, offset_bytes=offset
        )

    def arithmetic(self, opcode: str, text: str) -> Instruction:
        operands = self._two(text)
        return Instruction(opcode, self._result(operands[0].type), operands, self.at, "", self.flags)

    def comparison(self, opcode: str, text: str) -> Instruction:
        predicate, _, rest = text.partition(" ")
        operands = self._two(rest)
        compared = operands[0].type
        type_ = vector_type(BOOL, compared.count) if compared.shape is Shape.VECTOR else BOOL
        return Instruction(opcode, self._result(type_), operands, self.at, predicate)

    def cast(self, opcode: str, text: str) -> Instruction:
        source, _, target = text.rpartition(" to ")
        operands = (self._operand(source),)
        return Instruction(opcode, self._result(self.types[target].type), operands, self.at, "", self.flags)

    def listed(self, opcode: str, text: str) -> Instruction:
        """One whose operands all have their types."""
        operands = tuple(map(self._operand, _split(text)))
        type_ = operands[1 if opcode == "select" else 0].type
        if opcode == "extractelement":
            type_ = scalar_type(type_.dtype.str)
        elif opcode == "shufflevector":
            type_ = vector_type(type_, operands[2].type.count)
        return Instruction(opcode, self._result(type_), operands, self.at)

    def phi(self, opcode: str, text: str) -> Instruction:
        laid_out, rest = self.types.leading(text)
        pairs = [split_list(each[1:-1]) for each in split_list(rest)]
        operands = tuple(self._value(laid_out.type, value) for value, _ in pairs)
        blocks = tuple(self._place(label) for _, label in pairs)
        return Instruction(opcode, self._result(laid_out.type), operands, self.at, blocks=blocks)

    def call(self, opcode: str, text: str) -> Instruction:
        if re.match(r'[^@"]* asm ', text):
            raise Unsupported("inline assembly")
        laid_out, rest = self.types.leading(_skip_attributes(text))
        callee, arguments = self._call_parts(rest)
        if callee.startswith(LACKING):
            raise Unsupported(callee.removeprefix(LACKING))
        if re.fullmatch(r"__\w+_block_invoke(_\d+)?", callee):
            raise Unsupported("blocks")
        if re.fullmatch(r"__(enqueue_kernel\w+|get_kernel_\w+_impl)", callee):
            raise Unsupported("device enqueue")
        if image := _OTHER_IMAGE.search(callee):
            raise Unsupported(f"images of the type {image[1]}_t")
        operands = tuple(map(self._operand, arguments))
        result = None if laid_out.type is VOID else self._result(laid_out.type)
        return Instruction(opcode, result, operands, self.at, callee)

    def branch(self, opcode: str, text: str) -> Instruction:
        """br, switch, ret and unreachable."""
        items = [each for each in _split(text) if each not in ("void", "")]
        operands = tuple(self._operand(each) for each in items if not each.startswith("label "))
        blocks = tuple(self._place(each) for each in items if each.startswith("label "))
        return Instruction(opcode, None, operands, self.at, blocks=blocks)


_NESTED_COMMA = re.compile(r'[(<{"][^)>},]*[,(<{]')


def _split(text: str) -> list[str]:
    """As `split_list`, and quicker where no bracket holds a comma."""
    return split_list(text) if _NESTED_COMMA.search(text) else text.split(", ")


_OPCODES: dict[str, Callable[[_Reader, str, str], Instruction]] = {
    **{name: getattr(_Reader, name) for name in ("alloca", "load", "store", "getelementptr", "phi", "call")},
    **dict.fromkeys(ARITHMETIC, _Reader.arithmetic),
    **dict.fromkeys(CASTS, _Reader.cast),
    **dict.fromkeys(("icmp", "fcmp"), _Reader.comparison),
    **dict.fromkeys(("fneg", "select", "extractelement", "insertelement", "shufflevector"), _Reader.listed),
    **dict.fromkeys(("br", "switch", "ret", "unreachable"), _Reader.branch),
}
