"""A compiled program as plain data: types, operands, instructions, functions and global variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, TypeAlias

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import SourceLine
from clref.layouts.launch.program import Parameter


class AddressSpace(IntEnum):
    """Numbered as clang does for SPIR."""

    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3
    GENERIC = 4


class Shape(Enum):
    VOID = auto()
    SCALAR = auto()
    VECTOR = auto()
    AGGREGATE = auto()
    """An array, a struct or a union. It only ever lies in memory."""


@dataclass(frozen=True)
class IrType:
    shape: Shape
    size_bytes: int
    """With its padding, so 16 for a float3."""
    alignment: int
    dtype: np.dtype[Any]
    """Of a scalar or of a vector's components, and otherwise uint8. Integers are signed, and i1 is bool.
    Pointers, images, samplers and events are int64."""
    count: int = 1
    """The components of a vector."""


@dataclass(frozen=True)
class Register:
    type: IrType
    number: int
    """From 0 up within its function, the parameters first."""


@dataclass(frozen=True, eq=False)
class Literal:
    type: IrType
    data: Array
    """Of the shape (1,) for a scalar, and (components, 1) for a vector."""
    undefined: Array | None = None
    """Of the same shape: where it is undef or poison, and `data` holds 0. None if it is so nowhere."""


@dataclass(frozen=True)
class Address:
    """A constant pointer into a global variable, or that pointer as an integer."""

    type: IrType
    variable: str
    offset_bytes: int = 0


Operand: TypeAlias = Register | Literal | Address


@dataclass(frozen=True, eq=False)
class Instruction:
    """`opcode` is LLVM's. The operands are in LLVM's order, except as the fields below say."""

    opcode: str
    result: Register | None
    operands: tuple[Operand, ...]
    at: SourceLine | None
    """None where clang gives no line, or line 0."""
    name: str = ""
    """The predicate of icmp and fcmp, the callee of call, and for alloca the variable's own name."""
    flags: frozenset[str] = frozenset()
    """Of "nsw" and "volatile", those that it has."""
    alignment: int = 1
    """Of load, store and alloca."""
    allocated: IrType | None = None
    """The type of an alloca."""
    scales: tuple[int, ...] = ()
    """getelementptr gives operands[0] + offset_bytes + the sum of operands[1:] times these. Constant indices
    and the fields of structs are folded into `offset_bytes`."""
    offset_bytes: int = 0
    blocks: tuple[int, ...] = ()
    """Places in `IrFunction.blocks`. For br, the target, or the targets for true and false. For switch, the
    default and then one for each of operands[1:]. For phi, where each operand comes from."""


@dataclass(frozen=True, eq=False)
class IrFunction:
    name: str
    parameters: tuple[Register, ...]
    by_value: Mapping[int, IrType]
    """By their places, the parameters that point to a struct of which the function gets its own copy."""
    result: IrType
    blocks: tuple[tuple[Instruction, ...], ...]
    """In clang's order. Each ends in br, switch, ret or unreachable."""
    register_count: int


@dataclass(frozen=True, eq=False)
class StaticVariable:
    """At file scope, or a local or constant one of a kernel."""

    name: str
    """As in the source, for messages."""
    space: AddressSpace
    size_bytes: int
    alignment: int
    initial: Array | None
    """Its bytes as uint8, or None if it starts uninitialised."""
    pointers: Mapping[int, Address] = field(default_factory=dict)
    """By offset in bytes, the addresses among its initial bytes."""
    at: SourceLine | None = None


@dataclass(frozen=True)
class KernelInfo:
    parameters: tuple[Parameter, ...]
    """With types as clGetKernelArgInfo spells them, such as "float4*", "uint" and "image2d_t"."""
    required_local_size: tuple[int, ...] | None = None
    required_sub_group_size: int = 0


@dataclass(frozen=True, eq=False)
class Contents:
    """Of one value of a parameter's type or, for a pointer, of the type that it points to."""

    is_gap: Array
    """For each byte, whether it belongs to no member and no component."""
    has_pointers: bool


@dataclass(frozen=True, eq=False)
class Module:
    functions: Mapping[str, IrFunction]
    """Those with a body, by their names in the IR. Each is parsed when it is first asked for."""
    variables: Mapping[str, StaticVariable]
    """By their names in the IR, which `Address.variable` has. Parsed on demand too."""
    kernels: Mapping[str, KernelInfo]
    arms: Mapping[SourceLine, bool]
    """For each #if, #ifdef, #ifndef, #elif and #else of the user's files, whether its arm was compiled."""
    contents: Mapping[str, tuple[Contents, ...]]
    """For each kernel, those of its parameters. They are read on demand."""

    def instructions(self, kernel: str) -> list[Instruction]:
        """Those of a kernel, and of every function that it may call."""
        names, found = [kernel], []
        for name in names:
            own = [each for block in self.functions[name].blocks for each in block]
            callees = dict.fromkeys(each.name for each in own if each.opcode == "call")
            names += [each for each in callees if each in self.functions and each not in names]
            found += own
        return found


@dataclass(frozen=True)
class ParameterType:
    """A parameter of a built-in function, read from its mangled name, which alone tells the signedness."""

    name: str
    """Of the scalar, or of what a pointer points to: "uint", "half", "void", or an opaque type as clang
    mangles it without its "ocl_", such as "image2d_ro", "sampler" and "event". Enums are "int"."""
    count: int = 1
    is_pointer: bool = False
    space: AddressSpace = AddressSpace.PRIVATE
