"""What a user says about their kernel, from a TOML file or from keyword arguments."""

import dataclasses
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clref.conformance.core.case import TIMEOUT_SECONDS, Emulation
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.conformance.specs.emulation_keys import EMULATION_KEYS, read_emulation, read_sub_group_sizes
from clref.conformance.specs.tolerance_keys import (
    TOLERANCE_KEYS,
    Stated,
    ToleranceTable,
    by_type,
    read_tolerances,
)
from clref.layouts.dtypes import F32, DataType, data_type
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.format import AXIS_ALIASES, AXIS_ORDER, Format
from clref.layouts.format_lookup import find_format
from clref.layouts.formulas.formula import Formula
from clref.layouts.integers import whole
from clref.layouts.launch.binding import Access
from clref.layouts.launch.program import LOCAL, SCALARS, SCRATCH, TENSOR, Argument
from clref.layouts.launch.source import KernelSource, read_kernel
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Op
from clref.layouts.system.files import read_text

KEYS = (
    *("source", "entry", "include", "options", "timeout", "defines", "args", "global_size", "local_size"),
    *("kernel", "expect", "op", "params", "values", "assume", "sizes", "macros"),
    *TOLERANCE_KEYS,
    *EMULATION_KEYS,
)
_TENSOR_KEYS = ("dtype", "format", "shape", "pad", "lanes", "fill")
_SOURCE_KEYS = ("source", "entry", "include", "options", "args", "global_size", "local_size", *EMULATION_KEYS)
_ROLE = re.compile(r"input(0|[1-9][0-9]?)|weights|bias|output")
_OUTPUT = re.compile(r"output")
_AXIS_SIZES = frozenset((AXIS_ORDER + "".join(AXIS_ALIASES)).upper())
_PYTHON_SPELLINGS = {r"//": "/", r"\band\b": "&&", r"\bor\b": "||"}


@dataclass(frozen=True)
class TensorSpec:
    """Where `dtypes`, `formats` or `pad` is another tensor's role, the two always get the same."""

    dtypes: tuple[DataType, ...] | str
    formats: tuple[Format, ...] | str
    shape: tuple[Formula, ...] | None
    pad: str
    lanes: str
    fill: float | None
    access: Access
    stated: ToleranceTable


@dataclass(frozen=True)
class LaunchSpec:
    entry: str
    arguments: tuple[Argument, ...]
    """A value that depends on the sizes is a formula."""
    global_size: tuple[Formula, ...]
    local_size: tuple[Formula, ...]


@dataclass(frozen=True)
class Spec:
    name: str
    tensors: Mapping[str, TensorSpec]
    """The inputs in the order in which `expect` takes them, and then the output."""
    kernel: KernelSource | UserFunction
    launches: tuple[LaunchSpec, ...]
    defines: Mapping[str, Any]
    expect: UserFunction | type[Op] | None
    params: Mapping[str, Any]
    values: str
    assume: Formula | None
    sizes: Mapping[str, tuple[int, int]]
    timeout: float
    emulation: Emulation
    sub_group_sizes: tuple[int, ...]
    """To try if the kernel requires none. Empty means the usual ones."""
    macros: str
    origin: Mapping[str, Any] = field(default_factory=dict)
    """Where the kernel came from, so that a saved case can find today's version of it."""
    is_custom_layer: bool = False
    notes: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[str]:
        return [role for role in self.tensors if self.tensors[role].access is Access.READ]

    @property
    def outputs(self) -> list[str]:
        return [role for role in self.tensors if self.tensors[role].access is Access.WRITE]

    def stated(self, role: str, dtype: DataType) -> Stated:
        return Stated.of(self.tensors[role].stated, dtype)

    def tolerances(self, layouts: Mapping[str, Layout]) -> dict[str, Tolerance]:
        """As the spec states them."""
        found = {}
        for role in self.outputs:
            rtol, atol, ulp = self.stated(role, layouts[role].dtype)
            # The sign of a sum that comes to zero depends on its order, which only "any" holds it to.
            lanes, signed_zeros = Lanes(self.tensors[role].lanes), self.values == "any"
            found[role] = Tolerance(ulp or 0, lanes, signed_zeros, rtol=rtol or 0, atol=atol or 0)
        return found

    def dtypes(self, role: str) -> tuple[DataType, ...]:
        dtypes = self.tensors[role].dtypes
        return self.dtypes(dtypes) if isinstance(dtypes, str) else dtypes

    def formats(self, role: str) -> tuple[Format, ...]:
        formats = self.tensors[role].formats
        return self.formats(formats) if isinstance(formats, str) else formats


def load_spec(path: Path | str, **changes: Any) -> Spec:
    """The spec in a TOML file. Keyword arguments replace its keys."""
    path = Path(path)
    try:
        keys = tomllib.loads(read_text(path, "the spec"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    try:
        spec = make_spec(changed(keys, changes), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # The file stands for the kernel only if the changes leave alone how that is built, launched and judged.
    is_whole = changes.keys() <= {"sizes", "assume", "values", "dtype", "timeout", "expect"}
    origin = {**spec.origin, "spec": str(path.resolve())} if is_whole else spec.origin
    return dataclasses.replace(spec, name=path.stem, origin=origin)


def changed(keys: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables and `allow` are merged, `dtype` goes to every tensor, and `expect` may lie in this folder."""
    result = dict(keys)
    for key, value in changes.items():
        if key == "dtype":
            result |= {
                role: {**_table(result[role], role), key: value} for role in result if _ROLE.fullmatch(role)
            }
        elif key in TOLERANCE_KEYS and value is not None:
            result = _with_tolerance(result, key, value)
            for role in filter(_OUTPUT.fullmatch, list(result)):
                result[role] = _with_tolerance(_table(result[role], role), key, value)
        elif isinstance(value, Mapping) and isinstance(result.get(key), dict):
            result[key] = {**result[key], **value}
        elif key == "allow":
            result[key] = [*_listed(result.get(key, [])), *_listed(value)]
        elif key == "expect":
            is_here = isinstance(value, str) and Path(value.rpartition(":")[0]).is_file()
            result |= {key: str(Path.cwd() / value) if is_here else value, "op": None}
        else:
            result[key] = value
    return result


def _with_tolerance(table: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    return {**table, key: by_type(key, table.get(key, {})) | by_type(key, value)}


def make_spec(keys: Mapping[str, Any], folder: Path) -> Spec:
    """Check the keys and read the kernel's source. This runs none of the user's Python."""
    keys = {key: value for key, value in keys.items() if value is not None}
    op = find_op(_text(keys["op"], "op").strip().lower()) if "op" in keys else None
    others = (
        [role for role in (*op.roles[1:], *op.optional_roles) if not role.startswith("input")] if op else []
    )
    roles = [key for key in keys if _ROLE.fullmatch(key) or key in others]
    if strays := keys.keys() - {*KEYS, *roles}:
        raise unknown("key", min(strays), [*KEYS, "input0", "input1", "weights", "bias", "output", *others])
    if "output" not in roles:
        raise InputError("the table [output] is missing; give the output's dtype and format there")
    if "expect" in keys and op:
        raise InputError("both expect and op say what is right; give only one of them")
    roles.sort(
        key=lambda role: (role == "output", not role.startswith("input"), role != "weights", len(role), role)
    )
    tensors: dict[str, TensorSpec] = {}
    stated = read_tolerances(keys)
    for role in roles:
        try:
            tensors[role] = _tensor(role, _table(keys[role], role), tensors, stated)
        except InputError as error:
            raise InputError(f"[{role}]: {error}") from None
    sizes = {name: _range(name, given) for name, given in _table(keys.get("sizes", {}), "sizes").items()}
    for role, tensor in tensors.items():
        if free := {name for each in tensor.shape or () for name in each.names} - _AXIS_SIZES - sizes.keys():
            raise InputError(
                f"the shape of {role} uses {min(free)}, which is no axis; give its range in [sizes]"
            )
    timeout = keys.get("timeout", TIMEOUT_SECONDS)
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout <= 1e6:
        raise InputError(f"timeout is {quote(timeout)}; give seconds, above 0 and up to a million")
    kernel, origin = _kernel(keys, folder)
    launches: tuple[LaunchSpec, ...] = ()
    if isinstance(kernel, KernelSource):
        launches = (_launch(keys, kernel, roles),)
    conditions = formulas(keys.get("assume", ()), "assume")
    return Spec(
        name=launches[0].entry
        if isinstance(kernel, KernelSource)
        else getattr(kernel.target, "__name__", "kernel"),
        tensors=tensors,
        kernel=kernel,
        launches=launches,
        defines=_defines(_table(keys.get("defines", {}), "defines")),
        expect=op or (_function(keys["expect"], "expect", folder) if "expect" in keys else None),
        params=_table(keys.get("params", {}), "params"),
        values=_one_of(keys.get("values", "auto"), "kind of values", ("auto", "exact", "any")),
        assume=Formula.parse(" && ".join(f"({each})" for each in conditions)) if conditions else None,
        sizes=sizes,
        timeout=float(timeout),
        emulation=read_emulation(keys),
        sub_group_sizes=read_sub_group_sizes(keys),
        macros=_one_of(keys.get("macros", "cldnn"), "set of macros", ("cldnn", "none")),
        origin=origin,
    )


def formulas(given: Any, key: str) -> tuple[Formula, ...]:
    """From a text with commas, a list or a number."""
    text = ", ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    # In C, `F // 16` would quietly be F and a comment.
    for spelling, symbol in _PYTHON_SPELLINGS.items():
        text = re.sub(spelling, symbol, text)
    try:
        return Formula.parse_list(text) if text.strip() else ()
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _kernel(keys: Mapping[str, Any], folder: Path) -> tuple[KernelSource | UserFunction, dict[str, Any]]:
    if "kernel" in keys:
        if needless := [key for key in _SOURCE_KEYS if key in keys]:
            raise InputError(
                f"kernel names a Python callable, so {needless[0]} has no meaning; for OpenCL use source"
            )
        return _function(keys["kernel"], "kernel", folder), {}
    if missing := [key for key in ("source", "args", "global_size") if key not in keys]:
        raise InputError(f"the key {missing[0]} is missing; it must stand above the first [table]")
    sources, include = (
        [folder / _text(each, key).replace("\\", "/") for each in _listed(keys.get(key, []))]
        for key in ("source", "include")
    )
    if absent := [each for each in include if not each.exists()]:
        raise InputError(
            f"include names {absent[0]}, which does not exist; give folders to search for headers"
        )
    # A file among the folders is a header that comes before the sources.
    sources = [each for each in include if each.is_file()] + sources
    include = [each for each in include if each.is_dir()] + [folder]
    options = " ".join(_text(each, "options") for each in _listed(keys.get("options", [])))
    origin = {
        "sources": [str(each.resolve()) for each in sources],
        "include": [str(each.resolve()) for each in include],
    }
    return read_kernel(sources, include, options, folder, keys.get("macros") != "none"), origin


def _launch(keys: Mapping[str, Any], source: KernelSource, roles: list[str]) -> LaunchSpec:
    entry = _text(keys["entry"], "entry").strip() if "entry" in keys else source.only_entry
    if not re.fullmatch(r"[A-Za-z_]\w*", entry, re.ASCII):
        raise InputError(f"entry is {quote(entry)}; give the name of the kernel function")
    global_size, local_size = (formulas(keys.get(key, ()), key) for key in ("global_size", "local_size"))
    if not 1 <= len(global_size) <= 3 or len(local_size) not in (0, len(global_size)):
        raise InputError(
            f"global_size has {len(global_size)} formulas and local_size {len(local_size)}; "
            "global_size needs 1 to 3, and local_size none or as many"
        )
    return LaunchSpec(entry, _arguments(keys["args"], roles), global_size, local_size)


def _function(given: Any, key: str, folder: Path) -> UserFunction:
    if not callable(given) and not (isinstance(given, str) and re.fullmatch(r".+:\s*[\w.]+\s*", given)):
        raise InputError(f'{key} is {quote(given)}; name a function, like "truth.py:relu"')
    return UserFunction(given, folder.resolve())


def _tensor(
    role: str, keys: Mapping[str, Any], earlier: Mapping[str, TensorSpec], stated: ToleranceTable
) -> TensorSpec:
    known = (*_TENSOR_KEYS, *TOLERANCE_KEYS) if _OUTPUT.fullmatch(role) else _TENSOR_KEYS
    if key := min(keys.keys() - set(known), default=None):
        if key in KEYS:
            raise InputError(f"{key} is no key of a tensor; move it above the first [table]")
        raise unknown("key", key, known)

    def options(key: str, default: Any, find: Callable[[Any], Any]) -> Any:
        given = keys.get(key, default)
        if isinstance(given, str) and given in earlier:
            return given
        if not _listed(given):
            raise InputError(f"{key} is an empty list; name at least one")
        return tuple(dict.fromkeys(map(find, _listed(given))))

    formats = listed = options("format", "oiyx" if role == "weights" else "bfyx", find_format)
    while isinstance(listed, str):
        listed = earlier[listed].formats
    pad = "".join(_text(each, "pad") for each in _listed(keys.get("pad", "")))
    if pad not in earlier:
        pad = "".join(
            dict.fromkeys(AXIS_ALIASES.get(axis, axis) for axis in re.sub(r"[\s,]", "", pad.lower()))
        )
        if foreign := [axis for axis in pad if all(axis not in each.axes for each in listed)]:
            raise InputError(f"pad names {quote(foreign[0])}, but {listed[0]} has the axes {listed[0].axes}")
    shape = formulas(keys["shape"], "shape") if "shape" in keys else None
    for each in listed:
        if shape is not None and not 1 <= len(shape) <= len(each.axes):
            raise InputError(
                f"shape has {len(shape)} formulas, but {each} has the axes {', '.join(each.axes)}"
            )
    access = Access.WRITE if role == "output" else Access.READ
    rules = ("free", "zero", "untouched") if access is Access.WRITE else ("any", "zero")
    return TensorSpec(
        options("dtype", next(iter(earlier), F32), data_type),
        formats,
        shape,
        pad,
        _one_of(keys.get("lanes", rules[0]), "rule for lanes", rules),
        None if keys.get("fill") is None else _fill(keys["fill"]),
        access,
        read_tolerances(keys, stated),
    )


def _fill(given: Any) -> float:
    F32.scalar(given)
    number: float = given
    return number


def _arguments(given: Any, roles: list[str]) -> tuple[Argument, ...]:
    found = []
    for each in _listed(given):
        kind, colon, value = (part.strip() for part in _text(each, "an entry of args").partition(":"))
        kind = kind.lower()
        if not colon and kind in roles:
            found.append(Argument(TENSOR, kind))
        elif not colon and _ROLE.fullmatch(kind):
            raise InputError(f"args names {kind}, but the table [{kind}] is missing")
        elif not colon:
            raise unknown("argument", each, roles, 'a scalar is written like "int: F" or "float: 0.5"')
        elif kind not in (*SCALARS, LOCAL, SCRATCH):
            raise unknown("type of argument", kind, [*SCALARS, LOCAL, SCRATCH])
        elif SCALARS.get(kind, "").startswith("f") and (number := _float(value)) is not None:
            found.append(Argument(kind, repr(number)))
        elif len(parsed := formulas(value, f"the argument {quote(each)}")) == 1:
            found.append(Argument(kind, parsed[0]))
        else:
            raise InputError(f"the argument {quote(each)} needs one value after its colon")
    if unbound := [role for role in roles if (TENSOR, role) not in found]:
        raise InputError(f"args lacks {unbound[-1]}; list all the kernel's arguments in order")
    return tuple(found)


def _float(text: str) -> float | None:
    try:
        return float(re.sub(r"(?<=[0-9.])[fF]$", "", text))
    except ValueError:
        return None


def _defines(given: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", name, re.ASCII):
            raise InputError(f"[defines] has the key {quote(name)}, which is no name for a macro")
        if not all(isinstance(each, int | float | str) for each in _listed(value)):
            raise InputError(
                f"the define {name} is {quote(value)}; give a number, a formula, a text or a list"
            )
    return dict(given)


def _range(name: str, given: Any) -> tuple[int, int]:
    ends = [whole(end, f"the size {name}", 1) for end in _listed(given)]
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InputError(f"[sizes] has {name} = {quote(given)}; give one size or a range, like F = [1, 70]")
    return ends[0], ends[-1]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _text(given: Any, what: str) -> str:
    if not isinstance(given, str | Path):
        raise InputError(f"{what} is {quote(given)}; it must be a text in quotes")
    return str(given)


def _table(given: Any, name: str) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} is {quote(given)}; it must be a table, [{name}]")
    return dict(given)


def _one_of(given: Any, what: str, options: Iterable[str]) -> str:
    if (word := str(given).strip().lower()) not in options:
        raise unknown(what, given, options)
    return word
