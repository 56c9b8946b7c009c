"""The keys that say how a kernel is launched, at the top of a spec or in `[[launch]]` tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from clref.conformance.specs.keys import as_list, as_table, as_text, formulas, is_name
from clref.conformance.specs.tensor_keys import ROLE, SCRATCH_ROLE
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.formulas.formula import Formula
from clref.layouts.formulas.reals import RealFormula
from clref.layouts.launch.program import LOCAL, SCALARS, SCRATCH, TENSOR, VECTORS, Argument, scalar_type
from clref.layouts.launch.source import KernelSource

LAUNCH_KEYS = ("entry", "args", "global_size", "local_size")
Buffers: TypeAlias = Mapping[str, str]
"""For each name that `args` may use, the buffer that is bound. An input in place is its output's buffer."""
_MOST_LAUNCHES = 64


@dataclass(frozen=True)
class LaunchSpec:
    entry: str
    arguments: tuple[Argument, ...]
    """A value that depends on the sizes is a formula, and a vector's is a tuple of values."""
    global_size: tuple[Formula, ...]
    local_size: tuple[Formula, ...]


def read_launches(
    keys: Mapping[str, Any], source: KernelSource, buffers: Buffers, is_whole: bool = True
) -> tuple[LaunchSpec, ...]:
    """Unless they are `is_whole`, the keys may lack what a host function will give."""
    if "launch" not in keys:
        launches = [_launch(keys, source, buffers, is_whole)]
    elif doubled := [key for key in LAUNCH_KEYS if key in keys]:
        raise InputError(f"{doubled[0]} stands beside [[launch]]; give it inside each [[launch]] instead")
    elif not 1 <= len(tables := as_list(keys["launch"])) <= _MOST_LAUNCHES:
        raise InputError(f"there are {len(tables)} [[launch]] tables; give 1 to {_MOST_LAUNCHES}")
    else:
        launches = []
        for number, table in enumerate(tables, 1):
            try:
                launches.append(_launch(as_table(table, "[launch]", LAUNCH_KEYS), source, buffers, is_whole))
            except InputError as error:
                raise InputError(f"launch {number}: {error}") from None
    if is_whole:
        _require_bound(launches, buffers)
    return tuple(launches)


def _require_bound(launches: Sequence[LaunchSpec], buffers: Buffers) -> None:
    bound = {value for launch in launches for kind, value in launch.arguments if kind == TENSOR}
    if unbound := [name for name, buffer in buffers.items() if buffer not in bound]:
        hint = "list all the kernel's arguments in order"
        if unbound[-1].startswith("input"):
            hint += f', or if the output starts as this input, put alias = "{unbound[-1]}" in [output]'
        raise InputError(f"args lacks {unbound[-1]}; {hint}")


def _launch(keys: Mapping[str, Any], source: KernelSource, buffers: Buffers, is_whole: bool) -> LaunchSpec:
    if is_whole and (missing := [key for key in ("args", "global_size") if key not in keys]):
        raise InputError(f"the key {missing[0]} is missing; it must stand above the first [table]")
    if isinstance(keys.get("entry"), list | tuple):
        raise InputError("entry is a list; to run several kernels in turn, give a [[launch]] table for each")
    entry = ""
    if "entry" in keys or is_whole:
        entry = as_text(keys["entry"], "entry").strip() if "entry" in keys else source.only_entry
        if not is_name(entry):
            raise InputError(f"entry is {quote(entry)}; give the name of the kernel function")
    global_size, local_size = (formulas(keys.get(key, ()), key) for key in ("global_size", "local_size"))
    if is_whole and (not 1 <= len(global_size) <= 3 or len(local_size) not in (0, len(global_size))):
        raise InputError(
            f"global_size has {len(global_size)} formulas and local_size {len(local_size)}; "
            "global_size needs 1 to 3, and local_size none or as many"
        )
    arguments = tuple(_argument(each, buffers) for each in as_list(keys.get("args", ())))
    return LaunchSpec(entry, arguments, global_size, local_size)


def _argument(given: Any, buffers: Buffers) -> Argument:
    kind, colon, text = (part.strip() for part in as_text(given, "an entry of args").partition(":"))
    kind, what = kind.lower(), f"the argument {quote(given)}"
    if not colon:
        if kind in buffers:
            return Argument(TENSOR, buffers[kind])
        if ROLE.fullmatch(kind) or SCRATCH_ROLE.fullmatch(kind):
            raise InputError(f"args names {kind}, but the table [{kind}] is missing")
        raise unknown("argument", given, buffers, 'a scalar is written like "int: F" or "float: 0.5"')
    if kind not in (*SCALARS, *VECTORS, LOCAL, SCRATCH):
        hint = "a vector has 2, 3, 4, 8 or 16 after its type, like int2"
        raise unknown("type of argument", kind, [*SCALARS, LOCAL, SCRATCH], hint)
    element, count = scalar_type(kind) or (kind, 1)
    values = _reals(text, what) if SCALARS.get(element, "").startswith("f") else formulas(text, what)
    if len(values) != count:
        wanted = "one value" if count == 1 else f"{count} values, with commas between them,"
        raise InputError(f"{what} needs {wanted} after its colon")
    return Argument(kind, values if kind in VECTORS else values[0])


def _reals(text: str, what: str) -> tuple[str | Formula, ...]:
    """Plain numbers, such as inf, stay texts."""
    try:
        return tuple(repr(float(re.sub(r"(?<=[0-9.])[fF]\s*$", "", each))) for each in text.split(","))
    except ValueError:
        return formulas(text, what, RealFormula)
