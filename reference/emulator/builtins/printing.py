"""printf. A format is parsed here, and only a specifier that is rebuilt from its parts reaches Python."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.launch.observation import Hazard
from clref.reference.emulator.builtins.signature import Signature
from clref.reference.emulator.frontend.ir import AddressSpace
from clref.reference.emulator.machine import LaunchMachine
from clref.reference.emulator.operations import Operation
from clref.reference.emulator.value import Value

MOST_CHARACTERS = 2**16
"""Of a run's output. The rest is dropped, as when a device's buffer is full."""
_PIECE = re.compile(
    r"(?P<text>[^%]+|%(?=%))(?:(?<=%)%)?|%(?P<flags>[-+ #0]*)(?P<width>\d{0,4})(?:\.(?P<precision>\d{0,4}))?"
    r"(?:v(?P<count>2|3|4|8|16))?(?P<length>hh|hl|h|ll|l|z)?(?P<letter>[diouxXfFeEgGaAcsp])|%"
)
_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32, "l": 64, "ll": 64, "z": 64}
_FLOATS = "fFeEgGaA"


class _Unprintable(Exception):
    """The format does not fit the arguments."""


class _Room:
    def __init__(self, machine: LaunchMachine) -> None:
        self.characters = MOST_CHARACTERS - sum(map(len, machine.printed))


def find(signature: Signature) -> Operation | None:
    return _printf if signature.name == "printf" else None


def _printf(machine: LaunchMachine, *arguments: Value) -> Value:
    room, count = machine.state(_Room, lambda: _Room(machine)), machine.items.count
    formats, *values = (each.spread(count).data for each in arguments)
    for column in range(count):
        try:
            text = "".join(_pieces(machine, int(formats[column]), [each[..., column] for each in values]))
        except _Unprintable as error:
            machine.observe(Hazard.OTHER, column, f"gives printf {error}")
            return Value(np.array([-1], np.int32))
        if text := text[: room.characters]:
            machine.printed.append(text)
            room.characters -= len(text)
        if not room.characters:
            break
    return Value(np.zeros(1, np.int32))


def _string(machine: LaunchMachine, pointer: int) -> str:
    memory = machine.memory_at(pointer)
    if not memory or memory.extent.space is not AddressSpace.CONSTANT or pointer < memory.base:
        raise _Unprintable("a string that is no literal")
    raw = memory.raw[pointer - memory.base : memory.extent.size_bytes][:MOST_CHARACTERS]
    return raw.tobytes().partition(b"\0")[0].decode(errors="replace")


def _pieces(machine: LaunchMachine, format_at: int, values: Sequence[Array]) -> Iterator[str]:
    remaining = iter(values)
    for piece in _PIECE.finditer(_string(machine, format_at)):
        if piece["text"]:
            yield piece["text"]
            continue
        if not piece["letter"]:
            raise _Unprintable(f"the unknown specifier at {piece.string[piece.start() :][:12]!r}")
        if (value := next(remaining, None)) is None:
            raise _Unprintable(f"no argument for {piece[0]}")
        if value.size != int(piece["count"] or 1) or (value.dtype.kind == "f") != (
            piece["letter"] in _FLOATS
        ):
            raise _Unprintable(f"an argument of another type than {piece[0]} takes")
        yield ",".join(_converted(machine, piece, each) for each in value.ravel().tolist())


def _converted(machine: LaunchMachine, piece: re.Match[str], number: float) -> str:
    letter, flags, width = piece["letter"], piece["flags"], int(piece["width"] or 0)
    precision = None if piece["precision"] is None else int(piece["precision"] or 0)
    prefix, may_fill = "", "0" in flags
    if letter == "s":
        body = _string(machine, int(number))[:precision]
    elif letter in "cp":
        body = chr(int(number) % 256) if letter == "c" else hex(int(number) % 2**64)
    elif letter in _FLOATS:
        prefix, body = _float(letter.lower(), flags, precision, number)
        may_fill &= math.isfinite(number)
    else:
        prefix, body = _integer(letter.lower(), flags, precision, int(number), _BITS[piece["length"]])
        may_fill &= precision is None
    if "-" in flags:
        text = (prefix + body).ljust(width)
    else:
        text = prefix + body.rjust(width - len(prefix), "0") if may_fill else (prefix + body).rjust(width)
    return text.upper() if letter.isupper() else text


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else next((each for each in "+ " if each in flags), "")


def _integer(letter: str, flags: str, precision: int | None, number: int, bits: int) -> tuple[str, str]:
    """What comes before any zeros that fill the width, and what comes after them."""
    number %= 2**bits
    if letter in "di" and number >= 2 ** (bits - 1):
        number -= 2**bits
    digits = format(abs(number), letter if letter in "ox" else "d").lstrip("0")
    digits = digits.zfill(1 if precision is None else precision)
    if letter in "di":
        return _sign(number < 0, flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return "0x" if "#" in flags and letter == "x" and number else "", digits


def _float(letter: str, flags: str, precision: int | None, number: float) -> tuple[str, str]:
    sign, size = _sign(math.copysign(1, number) < 0, flags), abs(number)
    if letter != "a" or not math.isfinite(size):
        alternate = "#" if "#" in flags else ""
        return sign, format(
            size, f"{alternate}.{6 if precision is None else precision}{letter.replace('a', 'f')}"
        )
    mantissa, exponent = size.hex().removeprefix("0x").split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    else:
        scaled = round(Fraction(int(whole + fraction, 16) * 16**precision, 16 ** len(fraction)))
        digits = format(scaled, "x").zfill(precision + 1)
        whole, fraction = digits[0], digits[1:]
    point = "." if fraction or "#" in flags else ""
    return sign + "0x", f"{whole}{point}{fraction}p{exponent}"
