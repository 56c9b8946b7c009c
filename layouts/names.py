"""From the name of a format to its digits."""

from clref.layouts.catalog import FORMATS, NAMES_OF_2019
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.format import AXIS_ORDER, MAX_RANK, Format

_RENAMED = {old: new for new, old in NAMES_OF_2019.items()}


def find_format(spec: Format | str) -> Format:
    """The format that a name stands for."""
    if isinstance(spec, Format):
        return spec
    name = str(spec).strip().lower()
    if found := FORMATS.get(_RENAMED.get(name, name)):
        return found
    raise unknown("format", spec, [*FORMATS, *_RENAMED], "`clref formats` lists them all")


def planar_format(rank: int) -> Format:
    """The format of a C-ordered array with `rank` axes, four or more."""
    if not 4 <= rank <= MAX_RANK:
        raise InputError(f"a tensor has 4 to {MAX_RANK} axes here, not {quote(rank)}; reshape the array")
    axes = "bf" + AXIS_ORDER[2 - rank :]
    return FORMATS.get(axes) or Format.from_digits(axes, " ".join(axes))
