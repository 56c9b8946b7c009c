"""The keys `rtol`, `atol` and `ulp`: one number, or one for each type."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clref.layouts.dtypes import DTYPES, DataType, data_type
from clref.layouts.errors import InputError, quote
from clref.layouts.integers import whole

TOLERANCE_KEYS = ("rtol", "atol", "ulp")
ToleranceTable: TypeAlias = Mapping[str, Mapping[str, float]]
"""By key, and then by the name of a type."""


class Stated(NamedTuple):
    """What the user allows one output of one type. None is not the same as 0, which forbids all."""

    rtol: float | None = None
    atol: float | None = None
    ulp: int | None = None

    @classmethod
    def of(cls, table: ToleranceTable, dtype: DataType) -> "Stated":
        rtol, atol, ulp = (table[key].get(dtype.name) for key in TOLERANCE_KEYS)
        return cls(rtol, atol, None if ulp is None else int(ulp))

    @property
    def is_empty(self) -> bool:
        return self == Stated()

    @property
    def replaces_measuring(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def too_loose(self, dtype: DataType) -> list[str]:
        """The settings under which no bit of a result of this type has to be right."""
        bits = dtype.precision - 1 if dtype.is_float else dtype.size_bits - 1
        limits = {"rtol": 1, "atol": dtype.max, "ulp": 2**bits}
        return [
            f"{key} = {value:,}" for key, value in self._asdict().items() if value and value >= limits[key]
        ]


def read_tolerances(keys: Mapping[str, Any], outer: ToleranceTable | None = None) -> ToleranceTable:
    """Those of an output's table take the place of the spec's, `outer`, type by type."""
    return {
        key: {**(outer[key] if outer else {}), **by_type(key, keys.get(key, {}))} for key in TOLERANCE_KEYS
    }


def by_type(key: str, given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping):
        return dict.fromkeys(DTYPES, _number(key, given))
    try:
        return {data_type(name).name: _number(key, value) for name, value in given.items()}
    except InputError as error:
        raise InputError(f"in the table of {key}: {error}") from None


def _number(key: str, given: Any) -> float:
    if key == "ulp":
        return whole(given, key, 0)
    if (
        isinstance(given, bool)
        or not isinstance(given, int | float | np.floating)
        or not 0 <= given < math.inf
    ):
        raise InputError(
            f"{key} is {quote(given)}; give a number that is 0 or more, or a table like {{ f16 = 1e-3 }}"
        )
    return float(given)
