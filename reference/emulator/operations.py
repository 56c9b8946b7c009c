"""The instructions that only compute: arithmetic, comparisons, casts and the moving of components."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard, Remark
from clref.reference.emulator.checks.bounds import report_outside
from clref.reference.emulator.frontend.ir import Instruction, IrType, Literal
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.rounding import widened
from clref.reference.emulator.value import Value, chosen, combined, if_any, least, stacked, unsigned

Operation: TypeAlias = Callable[..., Value | None]
"""It is called with the machine and the operands."""

_COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "gt": np.greater, "ge": np.greater_equal}
_COMPARISONS |= {"lt": np.less, "le": np.less_equal}
_OPPOSITES = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}
_FLOAT_ARITHMETIC = {"fadd": np.add, "fsub": np.subtract, "fmul": np.multiply, "fdiv": np.divide}
_DIVISION_ULPS = 2.5
_WRAPPING = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "shl": np.left_shift}


def operation_for(instruction: Instruction) -> Operation:
    opcode = instruction.opcode
    if opcode in _FLOAT_ARITHMETIC:
        return _float_arithmetic(_FLOAT_ARITHMETIC[opcode])
    if opcode in _WRAPPING:
        return _wrapping(_WRAPPING[opcode], "nsw" in instruction.flags)
    if opcode in _PLAIN:
        return (_binary if len(instruction.operands) == 2 else _unary)(_PLAIN[opcode])
    return _MAKERS[opcode](instruction)


def _unary(function: Callable[[Array], Array]) -> Operation:
    return lambda machine, value: Value(function(value.data), value.marks)


def _binary(function: Callable[[Array, Array], Array]) -> Operation:
    def run(machine: LaunchMachine, a: Value, b: Value) -> Value:
        if a.marks is None and b.marks is None:
            return Value(function(a.data, b.data))
        return Value(function(a.data, b.data), machine.marker.of_all(a, b))

    return run


def stepped(machine: LaunchMachine, function: np.ufunc, a: Array, b: Array) -> Array:
    """One addition, subtraction, multiplication or division of floats."""
    if not machine.noise:
        return function(a, b)
    if function is np.add:
        return machine.noise.summed(widened(a), b, a.dtype, machine.at)
    return machine.rounded(function(widened(a), b), a.dtype, _DIVISION_ULPS if function is np.divide else 1)


def _float_arithmetic(function: np.ufunc) -> Operation:
    def run(machine: LaunchMachine, a: Value, b: Value) -> Value:
        data = stepped(machine, function, a.data, b.data)
        return Value(data, None if a.marks is None and b.marks is None else machine.marker.of_all(a, b))

    return run


def _wrapping(function: np.ufunc, is_signed: bool) -> Operation:
    def run(machine: LaunchMachine, a: Value, b: Value) -> Value:
        data = function(a.data, b.data)
        result = Value(data, None if a.marks is None and b.marks is None else machine.marker.of_all(a, b))
        if not machine.settings.watches_wraps or data.itemsize != 4:
            return result
        wraps = function(a.data.astype(np.int64), b.data) != data
        if not is_signed:
            wraps &= function(unsigned(a.data).astype(np.uint64), unsigned(b.data)) != unsigned(data)
        return _overflowed(machine, result, wraps)

    return run


def _overflowed(machine: LaunchMachine, value: Value, where: Array) -> Value:
    mark = machine.marker.origin(Hazard.INDEX_OVERFLOW, Remark(machine.at, "overflows 32 bits"))
    return Value(
        value.data, if_any(np.where(where & (value.all_marks() == 0), np.int32(mark), value.all_marks()))
    )


def _masking(instruction: Instruction) -> Operation:
    """`x & 0` and `x | ~0` are defined whatever x is, and clang makes a vector's ?: of them."""
    function = np.bitwise_and if instruction.opcode == "and" else np.bitwise_or

    def run(machine: LaunchMachine, a: Value, b: Value) -> Value:
        data = function(a.data, b.data)
        if (marks := machine.marker.of_all(a, b)) is None:
            return Value(data)
        absorbing = np.zeros(1, data.dtype) if function is np.bitwise_and else ~np.zeros(1, data.dtype)
        for each in (a, b):
            marks = np.where((each.data == absorbing) & (each.all_marks() == 0), 0, marks)
        return Value(data, if_any(marks))

    return run


def _division(instruction: Instruction) -> Operation:
    is_signed, is_remainder = instruction.opcode[0] == "s", instruction.opcode.endswith("rem")

    def run(machine: LaunchMachine, a: Value, b: Value) -> Value:
        top, bottom = (a.data, b.data) if is_signed else (unsigned(a.data), unsigned(b.data))
        lowest = least(bottom.ravel())
        # NumPy's quick division rounds down, and C's toward zero.
        if not is_signed or (lowest > 0 and least(top.ravel()) >= 0):
            data = top // bottom
            data = top - data * bottom if is_remainder else data
        else:
            data = np.fmod(top, bottom)
            data = data if is_remainder else (top - data) // bottom
        result = Value(data.view(a.data.dtype), machine.marker.of_all(a, b))
        if lowest > 0:
            return result
        if is_signed and (overflows := (bottom == -1) & (top == np.iinfo(top.dtype).min)).any():
            result = machine.undefined(result, overflows, "divides its type's least value by -1")
        return result if bottom.all() else machine.undefined(result, bottom == 0, "divides by zero")

    return run


def _integer_comparison(instruction: Instruction) -> Operation:
    compare = _COMPARISONS[instruction.name[-2:]]
    return _binary(
        (lambda a, b: compare(unsigned(a), unsigned(b))) if instruction.name[0] == "u" else compare
    )


def _float_comparison(instruction: Instruction) -> Operation:
    name = instruction.name
    special: dict[str, Callable[[Array, Array], Array]] = {
        "ord": lambda a, b: (a == a) & (b == b),
        "uno": lambda a, b: (a != a) | (b != b),
        "one": lambda a, b: (a < b) | (a > b),
        "ueq": lambda a, b: ~((a < b) | (a > b)),
        "une": np.not_equal,
    }
    if name in special:
        return _binary(special[name])
    if name[0] == "o":
        return _binary(_COMPARISONS[name[1:]])
    opposite = _COMPARISONS[_OPPOSITES[name[1:]]]
    return _binary(lambda a, b: ~opposite(a, b))


def _result_type(instruction: Instruction) -> IrType:
    assert instruction.result
    return instruction.result.type


def _resizing(instruction: Instruction) -> Operation:
    dtype, is_signed = _result_type(instruction).dtype, instruction.opcode == "sext"

    def run(machine: LaunchMachine, value: Value) -> Value:
        data = value.data
        if dtype.kind == "b":
            return Value(data & 1 != 0, value.marks)
        result = (data if is_signed else unsigned(data)).astype(dtype)
        if is_signed and data.dtype.kind == "b":
            result = -result
        if machine.settings.watches_wraps and (data.itemsize, dtype.itemsize) == (8, 4):
            return _overflowed(
                machine, Value(result, value.marks), (data != result) & (data != unsigned(result))
            )
        return Value(result, value.marks)

    return run


def truncated(machine: LaunchMachine, value: Value, dtype: np.dtype[Any]) -> Value:
    """A conversion that does not saturate. Out of range, some devices wrap and others clamp."""
    limits, whole = np.iinfo(dtype), np.trunc(value.data.astype(np.float64))
    fits = (whole >= float(limits.min)) & (whole < float(limits.max + 1))
    result = Value(np.where(fits, whole, 0).astype(dtype).view(f"i{dtype.itemsize}"), value.marks)
    if fits.all():
        return result
    return machine.undefined(result, ~fits, "converts a float to an integer type that cannot hold it")


def _float_to_integer(instruction: Instruction) -> Operation:
    dtype = _result_type(instruction).dtype
    target = np.dtype(f"u{dtype.itemsize}") if instruction.opcode == "fptoui" else dtype
    return lambda machine, value: truncated(machine, value, target)


def to_float(machine: LaunchMachine, data: Array, dtype: np.dtype[Any]) -> Array:
    noise = machine.noise
    if noise and (data.itemsize > dtype.itemsize if data.dtype.kind == "f" else noise.moves_conversions):
        return noise.narrowed(data.astype(np.float64), dtype, machine.at)
    return data.astype(dtype)


def _to_float(instruction: Instruction) -> Operation:
    dtype, is_unsigned = _result_type(instruction).dtype, instruction.opcode == "uitofp"
    return lambda machine, value: Value(
        to_float(machine, unsigned(value.data) if is_unsigned else value.data, dtype), value.marks
    )


def _bitcast(instruction: Instruction) -> Operation:
    wanted = _result_type(instruction)

    def run(machine: LaunchMachine, value: Value) -> Value:
        result = machine.marker.reinterpreted(value, wanted.dtype, wanted.count)
        if machine.noise and machine.noise.moves_bf16:
            return Value(machine.noise.reinterpreted(value.data, result.data, machine.at), result.marks)
        return result

    return run


def select(machine: LaunchMachine, condition: Value, a: Value, b: Value) -> Value:
    result = chosen(condition.data, a, b)
    return result if condition.marks is None else machine.marker.derived(result.data, result, condition)


def _checked_component(machine: LaunchMachine, vector: Value, place: Value, is_write: bool) -> Array:
    machine.require_defined(place, "picks a component by")
    if len(place.data) == 1 and 0 <= int(place.data[0]) < len(vector.data):
        return place.data
    outside = unsigned(place.data) >= len(vector.data)
    if outside.any():
        column = int(outside.argmax())
        what = f"component {place.data[column]} of a vector of {len(vector.data)}"
        report_outside(machine, column, is_write, what)
    return np.where(outside, 0, place.data)


def _extract(instruction: Instruction) -> Operation:
    def run(machine: LaunchMachine, vector: Value, place: Value) -> Value:
        places = _checked_component(machine, vector, place, is_write=False)
        if len(places) == 1:
            return vector.component(places[0])
        return vector.spread(len(places)).moved(lambda array: array[places, np.arange(len(places))])

    source, place = instruction.operands
    if isinstance(place, Literal) and 0 <= (fixed := int(place.data[0])) < source.type.count:
        return lambda machine, vector, _: vector.component(fixed)
    return run


def _insert(instruction: Instruction) -> Operation:
    rows = np.arange(_result_type(instruction).count)[:, None]

    def run(machine: LaunchMachine, vector: Value, element: Value, place: Value) -> Value:
        is_it = rows == _checked_component(machine, vector, place, is_write=True)
        return chosen(is_it, element, vector)

    return run


def shuffle_mask(instruction: Instruction) -> tuple[Array, Array]:
    """Where each component of a shufflevector comes from, and whether it is left undefined."""
    mask = instruction.operands[2]
    assert isinstance(mask, Literal)
    return mask.data[:, 0], np.zeros(mask.data.shape, bool) if mask.undefined is None else mask.undefined


def _shuffle(instruction: Instruction) -> Operation:
    places, is_undefined = shuffle_mask(instruction)
    is_first_only, has_gaps = places.max() < instruction.operands[0].type.count, is_undefined.any()

    def run(machine: LaunchMachine, a: Value, b: Value, mask: Value) -> Value:
        if is_first_only:
            result = a.moved(lambda array: array[places])
        else:
            result = combined(lambda first, second: stacked(first, second)[places], a, b)
        return machine.undefined(result, is_undefined, "leaves a component undefined") if has_gaps else result

    return run


def _address(instruction: Instruction) -> Operation:
    offset, scales = instruction.offset_bytes, [np.array(each, np.int64) for each in instruction.scales]

    def with_one_index(machine: LaunchMachine, base: Value, index: Value) -> Value:
        data = base.data + index.data * scales[0]
        is_plain = base.marks is None and index.marks is None
        return Value(data, None if is_plain else machine.marker.of_all(base, index))

    def run(machine: LaunchMachine, base: Value, *indices: Value) -> Value:
        data, is_marked = base.data + offset if offset else base.data, base.marks is not None
        for index, scale in zip(indices, scales, strict=True):
            data = data + index.data * scale
            is_marked |= index.marks is not None
        return Value(data, machine.marker.of_all(base, *indices) if is_marked else None)

    return with_one_index if len(scales) == 1 and not offset else run


_PLAIN: dict[str, Callable[..., Array]] = {
    "fneg": np.negative,
    "frem": np.fmod,
    "xor": np.bitwise_xor,
    "ashr": np.right_shift,
    "lshr": lambda a, b: (unsigned(a) >> unsigned(b)).view(a.dtype),
    "addrspacecast": lambda data: data,
}
_MAKERS: dict[str, Callable[[Instruction], Operation]] = {
    **dict.fromkeys(("and", "or"), _masking),
    **dict.fromkeys(("sdiv", "udiv", "srem", "urem"), _division),
    **dict.fromkeys(("sext", "zext", "trunc", "ptrtoint", "inttoptr"), _resizing),
    **dict.fromkeys(("fptosi", "fptoui"), _float_to_integer),
    **dict.fromkeys(("sitofp", "uitofp", "fpext", "fptrunc"), _to_float),
    "icmp": _integer_comparison,
    "fcmp": _float_comparison,
    "bitcast": _bitcast,
    "select": lambda instruction: select,
    "extractelement": _extract,
    "insertelement": _insert,
    "shufflevector": _shuffle,
    "getelementptr": _address,
}
