"""The values of the names that a spec's formulas use: sizes, derived names, macros and defines."""

import contextlib
import functools
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, TypeAlias

from clref.conformance.specs.keys import formulas
from clref.conformance.specs.spec import Spec
from clref.layouts.errors import InputError
from clref.layouts.formulas.c_integers import UndefinedError
from clref.layouts.formulas.formula import Formula
from clref.layouts.formulas.reals import RealFormula

Values: TypeAlias = Mapping[str, Any]


class Obstacle(Enum):
    ASSUME = auto()
    TOO_LARGE = auto()
    OTHER = auto()


class Unfit(InputError):
    """The choices make no configuration, though others may."""

    def __init__(self, message: str, obstacle: Obstacle = Obstacle.OTHER) -> None:
        super().__init__(message)
        self.obstacle = obstacle


def derive(spec: Spec, values: Values) -> dict[str, Any]:
    """The names of `[let]` that can be worked out from these values and from the defines that are numbers."""
    numbers = {name: value for name, value in spec.defines.items() if isinstance(value, int)}
    known, found = {**numbers, **values}, {}
    for name, formula in spec.lets.items():
        if formula.names <= known.keys():
            try:
                known[name] = found[name] = formula.evaluate(known)
            except UndefinedError as error:
                raise InputError(f"{name} in [let]: {error}; rule such sizes out with assume") from None
    return found


def with_defines(spec: Spec, given: Mapping[str, Any], known: Values) -> tuple[Values, dict[str, Any]]:
    """All names that are now known, and the defines with their formulas worked out, in their order."""
    values, defines = dict(known), {}
    for name, text in given.items():
        values |= derive(spec, values)
        value = text if spec.is_custom_layer else evaluated(spec, text, values)
        if isinstance(value, int) and name not in spec.lets:
            values[name] = int(value)
        # A plain number keeps its suffix, and a formula that names only itself stays C.
        defines[name] = text if isinstance(text, str) and text.isalnum() and text[0].isdigit() else value
    values |= derive(spec, values)
    for formula in spec.lets.values():
        formula.require([name for name in values if name.isidentifier()])
    return values, defines


def evaluated(spec: Spec, given: Any, values: Values) -> Any:
    """A text that is a formula over known names becomes its value; all else stays."""
    if isinstance(given, Mapping):
        return {key: evaluated(spec, each, values) for key, each in given.items()}
    if isinstance(given, list | tuple):
        return [evaluated(spec, each, values) for each in given]
    if not isinstance(given, str):
        return given
    # The compiler can work out other real numbers, but it knows no derived name.
    is_derived = any(each.names & spec.lets.keys() for each in parsed(given, RealFormula))
    found = parsed(given, RealFormula if is_derived else Formula)
    return found[0].evaluate(values) if len(found) == 1 and found[0].names <= values.keys() else given


@functools.lru_cache(256)
def parsed(text: str, kind: type[Formula] = Formula) -> tuple[Formula, ...]:
    """Nothing if the text is no list of formulas."""
    with contextlib.suppress(InputError):
        return formulas(text, "", kind)
    return ()


def require_assumption(spec: Spec, values: Values) -> None:
    if spec.assume and not spec.assume.evaluate(values):
        raise Unfit(f"assume = {spec.assume} does not hold", Obstacle.ASSUME)
