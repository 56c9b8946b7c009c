"""The parts of a layout as a text gives them, before they are checked against each other."""

from dataclasses import dataclass, field

from clref.layouts.errors import InputError
from clref.layouts.format import Format

_TYPE_NAMES = {f"s{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)}
_TYPE_NAMES |= {"u1": "bin", "f8_e4m3": "f8e4m3", "f8_e5m2": "f8e5m2"}


@dataclass
class Fields:
    """The arguments of `Layout`."""

    dtype: str
    format: Format | str
    shape: tuple[int, ...]
    lower: dict[str, int] = field(default_factory=dict)
    upper: dict[str, int] = field(default_factory=dict)
    fill: int | float = 0

    def __post_init__(self) -> None:
        self.dtype = _TYPE_NAMES.get(self.dtype, self.dtype)

    def __str__(self) -> str:
        sides = {axis: (self.lower.get(axis, 0), self.upper.get(axis, 0)) for axis in self.lower | self.upper}
        padding = ",".join(f"{axis}={low}+{high}" for axis, (low, high) in sides.items() if low or high)
        return f"{self.dtype}:{self.format}:{'x'.join(map(str, self.shape))}:{padding}".removesuffix(":")


class UnknownPaddingError(InputError):
    """A text says that there is padding, but not how much. `known` holds the rest."""

    def __init__(self, message: str, known: Fields | None = None) -> None:
        super().__init__(message)
        self.known = known
