"""The keys that describe the emulated device. They are also flags of `verify` and `inspect`."""

import re
from collections.abc import Mapping
from typing import Any

from clref.conformance.core.case import Emulation, Fusing
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.integers import whole
from clref.layouts.launch.observation import ALLOWABLE

EMULATION_KEYS = ("allow", "extensions", "fusing", "sub_group_size")
_WIDEST_SUB_GROUP = 128


def read_emulation(keys: Mapping[str, Any]) -> Emulation:
    fusing = str(keys.get("fusing", Fusing.BOTH)).strip().lower()
    if fusing not in list(Fusing):
        raise unknown("way of fusing", keys["fusing"], list(Fusing))
    extensions = _extensions(read_words(keys["extensions"], "extensions")) if "extensions" in keys else None
    return Emulation(
        tuple(map(_allowed, read_words(keys.get("allow", ()), "allow"))), extensions, Fusing(fusing)
    )


def read_sub_group_sizes(keys: Mapping[str, Any]) -> tuple[int, ...]:
    given = keys.get("sub_group_size", ())
    sizes = [
        whole(each, "sub_group_size", 1) for each in (given if isinstance(given, list | tuple) else [given])
    ]
    for size in sizes:
        if size > _WIDEST_SUB_GROUP or size.bit_count() != 1:
            raise InputError(f"sub_group_size is {size}; give a power of two up to {_WIDEST_SUB_GROUP}")
    return tuple(dict.fromkeys(sizes))


def read_words(given: Any, key: str) -> list[str]:
    texts = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(each, str) for each in texts):
        raise InputError(f"{key} is {quote(given)}; give a list of texts in quotes")
    return [word.strip() for text in texts for word in text.split(",") if word.strip()]


def _allowed(entry: str) -> str:
    if match := re.fullmatch(r"(.+?)\s*:\s*0*([1-9][0-9]*)", entry):
        return f"{match[1]}:{match[2]}".replace("\\", "/")
    kind = re.sub(r"[_ ]", "-", entry.lower()).replace("ized", "ised")
    if kind not in ALLOWABLE:
        raise unknown("entry of allow", entry, list(ALLOWABLE), 'a line is written like "k.cl:12"')
    return kind


def _extensions(names: list[str]) -> tuple[str, ...]:
    from clref.reference.emulator.frontend.extensions import EXTENSIONS

    if strange := [name for name in names if name not in EXTENSIONS]:
        raise unknown("extension of the emulator", strange[0], EXTENSIONS)
    return tuple(names)
