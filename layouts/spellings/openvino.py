"""OpenVINO's naming grammar, in both directions: g_os_is_yx_osv16_isv4 is g b/16 f/4 y x b%16 f%4."""

import re

from clref.layouts.errors import InputError
from clref.layouts.format import AXIS_ALIASES, AXIS_ORDER, Format
from clref.layouts.spellings.blocks import Kind, Part, to_digits, to_parts

_TOKEN = re.compile(rf"(a?)([{AXIS_ORDER}oi]+)(s[av]?)?([0-9]{{1,9}})?")
_SWIZZLE = re.compile(r"_swizzled_by_([0-9]{1,2})(?![0-9])")
_TO_OURS = str.maketrans(AXIS_ALIASES)
_TO_WEIGHTS = str.maketrans({ours: alias for alias, ours in AXIS_ALIASES.items()})


def read_name(name: str) -> Format | None:
    """The format that a lower-case name spells; None if its words are not those of the grammar."""
    swizzle = _SWIZZLE.search(name)
    parts: list[Part] = []
    align: dict[str, int] = {}
    sliced, letters = set(), set()
    for word in re.split("__?", _SWIZZLE.sub("", name, count=1)):
        if not (match := _TOKEN.fullmatch(word)):
            return None
        is_suffix, run, mark, number = match.groups()
        line = run.translate(_TO_OURS)
        letters |= set(run)
        if number and not mark and (is_suffix or len(line) == 1):
            align[line] = int(number)
            parts += [] if is_suffix else [Part(line)]
        elif is_suffix or bool(number) != (mark in ("sa", "sv")):
            return None
        elif mark:
            parts.append(Part(line, int(number) if number else None))
            sliced |= set() if number else {line}
        else:
            parts += map(Part, line)
    outer = [part.line for part in parts if part.block is None]
    is_weights = bool(letters & set("oi"))
    if "b" not in "".join(outer) or len(set(outer)) < len(outer) or (is_weights and letters & set("bf")):
        return None
    if unpaired := sliced ^ {part.line for part in parts if part.block is not None}:
        axis = min(unpaired).translate(_TO_WEIGHTS) if is_weights else min(unpaired)
        raise InputError(f"the slice {axis}s and a block such as {axis}sv16 must come together")
    kind: Kind = "weights" if is_weights else "data"
    return Format.from_digits(
        name, to_digits(parts), kind, align=align, swizzle=int(swizzle[1]) if swizzle else 0
    )


def write_names(format: Format) -> list[str]:
    """Names for a format's digits, the customary one first; none if the grammar cannot express them."""
    parts = to_parts(format)
    if parts is None:
        return []
    words = []
    for place, (line, block) in enumerate(parts):
        has_inner = any(part.line == line and part.block for part in (parts[place + 1 :] if block else parts))
        if block:
            words.append(f"{line}s{'a' if has_inner else 'v'}{block}")
        else:
            words.append(f"{line}s" if has_inner else line)
    apart = "_".join(words) + "".join(f"__a{line}{multiple}" for line, multiple in format.align)
    apart = apart.translate(_TO_WEIGHTS) if format.kind == "weights" else apart
    joined = re.sub(r"(?<![^_])(?<!^[fi]s_)([a-z])_(?=[a-z](?:_|$))", r"\1", apart)
    return [name + (f"_swizzled_by_{format.swizzle}" if format.swizzle else "") for name in (joined, apart)]
