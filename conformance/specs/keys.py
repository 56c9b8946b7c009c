"""Readers for the plain kinds of value that a spec's keys have."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clref.conformance.core.python_loader import UserFunction
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.formulas.formula import Formula
from clref.layouts.formulas.reals import RealFormula

_PYTHON_SPELLINGS = {r"//": "/", r"\band\b": "&&", r"\bor\b": "||"}


def formulas(given: Any, key: str, kind: type[Formula] = Formula) -> tuple[Formula, ...]:
    """From a text with commas, a list or a number."""
    text = ", ".join(map(str, as_list(given)))
    # In C, `F // 16` would quietly be F and a comment.
    for spelling, symbol in _PYTHON_SPELLINGS.items():
        text = re.sub(spelling, symbol, text)
    try:
        return kind.parse_list(text) if text.strip() else ()
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def one_formula(given: Any, key: str, kind: type[Formula] = Formula) -> Formula:
    is_plain = isinstance(given, int | float | str) and not isinstance(given, bool)
    if not is_plain or len(found := formulas(given, key, kind)) != 1:
        raise InputError(f"{key} is {quote(given)}; give one number or one formula")
    return found[0]


def number_or_formula(given: Any, key: str) -> int | float | Formula:
    if isinstance(given, int | float) and not isinstance(given, bool):
        return given
    return one_formula(given, key, RealFormula)


def as_function(given: Any, key: str, folder: Path) -> UserFunction:
    if not callable(given) and not (isinstance(given, str) and re.fullmatch(r".+:\s*[\w.]+\s*", given)):
        raise InputError(f'{key} is {quote(given)}; name a function, like "truth.py:relu"')
    return UserFunction(given, folder.resolve())


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def as_text(given: Any, what: str) -> str:
    if not isinstance(given, str | Path):
        raise InputError(f"{what} is {quote(given)}; it must be a text in quotes")
    return str(given)


def as_table(given: Any, name: str, known: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} is {quote(given)}; it must be a table, [{name}]")
    if known is not None and (strays := set(map(str, given)).difference(known)):
        raise unknown(f"key of {name}", min(strays), known)
    return dict(given)


def one_of(given: Any, what: str, options: Iterable[str]) -> str:
    if (word := str(given).strip().lower()) not in options:
        raise unknown(what, given, options)
    return word


def is_name(given: Any) -> bool:
    return isinstance(given, str) and given.isascii() and given.isidentifier()


def read_defines(given: Any) -> dict[str, Any]:
    defines = as_table(given, "defines")
    for name, value in defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", str(name), re.ASCII):
            raise InputError(f"[defines] has the key {quote(name)}, which is no name for a macro")
        if not all(isinstance(each, int | float | str) for each in as_list(value)):
            raise InputError(
                f"the define {name} is {quote(value)}; give a number, a formula, a text or a list"
            )
    return defines


def read_timeout(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 < given <= 1e6:
        raise InputError(f"timeout is {quote(given)}; give seconds, above 0 and up to a million")
    return float(given)
