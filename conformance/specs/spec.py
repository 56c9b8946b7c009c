"""What a user says about their kernel, from a TOML file or from keyword arguments."""

import dataclasses
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from clref.conformance.core.case import TIMEOUT_SECONDS, Emulation
from clref.conformance.core.python_loader import UserFunction
from clref.conformance.core.tolerance import Lanes, Tolerance
from clref.conformance.specs.emulation_keys import EMULATION_KEYS, read_emulation, read_sub_group_sizes
from clref.conformance.specs.keys import (
    as_function,
    as_list,
    as_table,
    as_text,
    formulas,
    one_of,
    read_defines,
    read_timeout,
)
from clref.conformance.specs.launch_keys import LAUNCH_KEYS, Buffers, LaunchSpec, read_launches
from clref.conformance.specs.size_keys import names_behind, read_lets, read_sizes
from clref.conformance.specs.tensor_keys import (
    OUTPUT_ROLE,
    ROLE,
    SCRATCH_ROLE,
    ScratchSpec,
    TensorSpec,
    listed,
    read_scratch,
    read_tensors,
)
from clref.conformance.specs.tolerance_keys import TOLERANCE_KEYS, Stated, by_type
from clref.layouts.block_type import BlockType
from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError, unknown
from clref.layouts.format import AXIS_ALIASES, AXIS_ORDER, Format
from clref.layouts.formulas.formula import Formula
from clref.layouts.launch.binding import Access
from clref.layouts.launch.source import KernelSource, read_kernel
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.problem import Op
from clref.layouts.system.files import read_text

KEYS = (
    *("source", "include", "options", "timeout", "defines", *LAUNCH_KEYS, "launch", "host", "kernel"),
    *("expect", "op", "against", "params", "values", "assume", "sizes", "let", "macros"),
    *TOLERANCE_KEYS,
    *EMULATION_KEYS,
)
_SOURCE_KEYS = ("source", "include", "options", *LAUNCH_KEYS, "launch", "host", *EMULATION_KEYS)
_PYTHON_SECONDS = 120
"""Generous, since a truth may be plain loops, or compile itself on its first call."""
_TRUTH_KEYS = ("expect", "op", "against")
_AXIS_SIZES = frozenset((AXIS_ORDER + "".join(AXIS_ALIASES)).upper())


class Host(NamedTuple):
    """The user's function that plans a launch, and the keys that its answer adds to."""

    function: UserFunction
    keys: Mapping[str, Any]


@dataclass(frozen=True)
class Spec:
    name: str
    tensors: Mapping[str, TensorSpec]
    """The inputs in the order in which `expect` takes them, and then the outputs."""
    kernel: KernelSource | UserFunction
    launches: tuple[LaunchSpec, ...]
    """With a host, they may lack what that gives."""
    defines: Mapping[str, Any]
    expect: UserFunction | type[Op] | None
    params: Mapping[str, Any]
    values: str
    assume: Formula | None
    sizes: Mapping[str, tuple[int, int]]
    timeout: float
    python_seconds: float
    """For one call of `expect`, `make` or `host`."""
    emulation: Emulation
    sub_group_sizes: tuple[int, ...]
    """To try if the kernel requires none. Empty means the usual ones."""
    macros: str
    listed: Mapping[str, tuple[int, ...]]
    """The sizes that have `one_of`."""
    lets: Mapping[str, Formula]
    scratch: Mapping[str, ScratchSpec]
    host: Host | None
    against: "Spec | None"
    origin: Mapping[str, Any] = field(default_factory=dict)
    """Where the kernel came from, so that a saved case can find today's version of it."""
    is_custom_layer: bool = False
    notes: tuple[str, ...] = ()

    @property
    def inputs(self) -> list[str]:
        return [role for role in self.tensors if self.tensors[role].access is Access.READ]

    @property
    def outputs(self) -> list[str]:
        return [role for role in self.tensors if self.tensors[role].access is not Access.READ]

    @property
    def blocks(self) -> dict[str, BlockType]:
        """For each input of a block type, that type."""
        return {role: each.blocks for role, each in self.tensors.items() if each.blocks}

    @property
    def buffers(self) -> Buffers:
        return _buffers(self.tensors, self.scratch)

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
        return tuple(listed(self.tensors, role, "dtypes"))

    def formats(self, role: str) -> tuple[Format, ...]:
        return tuple(listed(self.tensors, role, "formats"))


def load_spec(path: Path | str, **changes: Any) -> Spec:
    """The spec in a TOML file. Keyword arguments replace its keys."""
    path = Path(path)
    text = read_text(path, "the spec")
    try:
        keys = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    try:
        spec = make_spec(changed(keys, changes), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # The file stands for the kernel only if the changes leave alone how that is built, launched and judged.
    is_whole = changes.keys() <= {"sizes", "assume", "values", "dtype", "timeout", "expect", "against"}
    origin = {**spec.origin, "spec": str(path.resolve())} if is_whole else spec.origin
    return dataclasses.replace(spec, name=path.stem, origin=origin)


def changed(keys: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables and `allow` are merged, `dtype` goes to every tensor, and a truth may lie in this folder."""
    result = dict(keys)
    for key, value in changes.items():
        if key == "dtype":
            result |= {
                role: {**as_table(result[role], role), key: value} for role in result if ROLE.fullmatch(role)
            }
        elif key in TOLERANCE_KEYS and value is not None:
            result = _with_tolerance(result, key, value)
            for role in filter(OUTPUT_ROLE.fullmatch, list(result)):
                result[role] = _with_tolerance(as_table(result[role], role), key, value)
        elif key in ("expect", "against") and value is not None:
            result |= {**dict.fromkeys(_TRUTH_KEYS - changes.keys()), key: _from_here(key, value)}
        elif isinstance(value, Mapping) and isinstance(result.get(key), dict):
            result[key] = {**result[key], **value}
        elif key == "allow":
            result[key] = [*as_list(result.get(key, [])), *as_list(value)]
        else:
            result[key] = value
    return result


def _from_here(key: str, given: Any) -> Any:
    if not isinstance(given, str | Path):
        return given
    file = str(given).rpartition(":")[0] if key == "expect" else given
    return str(Path.cwd() / given) if Path(file).is_file() else given


def _with_tolerance(table: Mapping[str, Any], key: str, value: Any) -> dict[str, Any]:
    return {**table, key: by_type(key, table.get(key, {})) | by_type(key, value)}


def make_spec(keys: Mapping[str, Any], folder: Path) -> Spec:
    """Check the keys and read the kernel's source. This runs none of the user's Python."""
    keys = {key: value for key, value in keys.items() if value is not None}
    op = find_op(as_text(keys["op"], "op").strip().lower()) if "op" in keys else None
    tensors, scratch = read_tensors(keys, _roles(keys, op), folder, KEYS), read_scratch(keys)
    if len(truths := [key for key in _TRUTH_KEYS if key in keys]) > 1:
        raise InputError(f"both {truths[0]} and {truths[1]} say what is right; give only one of them")
    sizes, lists = read_sizes(keys.get("sizes", {}), _extents(tensors))
    lets, defines = read_lets(keys.get("let", {}), {*sizes, *lists}), read_defines(keys.get("defines", {}))
    _require_known_sizes(tensors, {*sizes, *lists}, lets, defines)
    kernel, origin = _kernel(keys, folder)
    launches, host = tuple[LaunchSpec, ...](), None
    if isinstance(kernel, KernelSource):
        launches = read_launches(keys, kernel, _buffers(tensors, scratch), is_whole="host" not in keys)
        name = launches[-1].entry or "kernel"
    else:
        name = getattr(kernel.target, "__name__", "kernel")
    if "host" in keys:
        given = {key: keys[key] for key in (*LAUNCH_KEYS, "launch") if key in keys}
        host = Host(as_function(keys["host"], "host", folder), given)
    conditions = (*formulas(keys.get("assume", ()), "assume"), *_whole_blocks(tensors))
    return Spec(
        name=name,
        tensors=tensors,
        kernel=kernel,
        launches=launches,
        defines=defines,
        expect=op or (as_function(keys["expect"], "expect", folder) if "expect" in keys else None),
        params=as_table(keys.get("params", {}), "params"),
        values=one_of(keys.get("values", "auto"), "kind of values", ("auto", "exact", "any")),
        assume=Formula.parse(" && ".join(f"({each})" for each in conditions)) if conditions else None,
        sizes=sizes,
        timeout=read_timeout(keys.get("timeout", TIMEOUT_SECONDS)),
        python_seconds=read_timeout(keys.get("timeout", _PYTHON_SECONDS)),
        emulation=read_emulation(keys),
        sub_group_sizes=read_sub_group_sizes(keys),
        macros=one_of(keys.get("macros", "cldnn"), "set of macros", ("cldnn", "none")),
        listed=lists,
        lets=lets,
        scratch=scratch,
        host=host,
        against=_against(keys["against"], folder, tensors) if "against" in keys else None,
        origin=origin,
    )


def _roles(keys: Mapping[str, Any], op: type[Op] | None) -> list[str]:
    of_op = (*op.roles[1:], *op.optional_roles) if op else ()
    others = [role for role in of_op if not role.startswith("input")]
    roles = [key for key in keys if ROLE.fullmatch(key) or key in others]
    if strays := keys.keys() - {*KEYS, *roles, *filter(SCRATCH_ROLE.fullmatch, keys)}:
        tables = ("input0", "input1", "weights", "bias", "output", "output1", "scratch0")
        raise unknown("key", min(strays), [*KEYS, *tables, *others])
    if "output" not in roles:
        raise InputError("the table [output] is missing; give the output's dtype and format there")
    if op and len(list(filter(OUTPUT_ROLE.fullmatch, roles))) > 1:
        raise InputError(f"the op {op.name} has one output; for several, give expect and return a tuple")
    return roles


def _buffers(tensors: Mapping[str, TensorSpec], scratch: Mapping[str, ScratchSpec]) -> Buffers:
    in_place = {each.alias: role for role, each in tensors.items() if each.alias}
    return {name: in_place.get(name, name) for name in (*tensors, *scratch)}


def _extents(tensors: Mapping[str, TensorSpec]) -> set[str]:
    """The sizes that are, on their own, the length of an axis."""
    found = set()
    for role, tensor in tensors.items():
        axes = "".join(each.axes for each in listed(tensors, role, "formats"))
        found |= set(map(str, tensor.shape or axes.upper()))
    return found


def _whole_blocks(tensors: Mapping[str, TensorSpec]) -> Iterator[str]:
    """What `assume` has to say besides, so that sizes are drawn which give rows of whole blocks."""
    for role, tensor in tensors.items():
        if not tensor.blocks:
            continue
        for each in listed(tensors, role, "formats"):
            length = tensor.shape[-1] if tensor.shape else Formula.parse(each.axes[-1].upper())
            if length.names:
                yield f"{length if length.text.isalnum() else f'({length})'} % {tensor.blocks.values} == 0"


def _require_known_sizes(
    tensors: Mapping[str, TensorSpec],
    sizes: set[str],
    lets: Mapping[str, Formula],
    defines: Mapping[str, Any],
) -> None:
    numbers = {name for name, value in defines.items() if isinstance(value, int)}
    for role, tensor in tensors.items():
        names = {name for each in tensor.shape or () for name in each.names}
        derived = names_behind(names & lets.keys(), lets) - numbers
        if free := (names - lets.keys() | derived) - _AXIS_SIZES - sizes:
            raise InputError(
                f"the shape of {role} uses {min(free)}, which is no axis; give its range in [sizes], "
                "or derive it from other sizes in [let]"
            )


def _against(given: Any, folder: Path, tensors: Mapping[str, TensorSpec]) -> Spec:
    """Only its kernel counts, so its own `against` is not followed."""
    try:
        if isinstance(given, Mapping):
            other = make_spec({**given, "against": None}, folder)
        else:
            other = load_spec(folder / as_text(given, "it").replace("\\", "/"), against=None)
    except InputError as error:
        raise InputError(f"against: {error}") from None
    if other.tensors.keys() != tensors.keys():
        raise InputError(
            f"against names a spec with the tensors {', '.join(other.tensors)}, but this one has "
            f"{', '.join(tensors)}; they are matched by name, so both need the same"
        )
    return other


def _kernel(keys: Mapping[str, Any], folder: Path) -> tuple[KernelSource | UserFunction, dict[str, Any]]:
    if "kernel" in keys:
        if needless := [key for key in _SOURCE_KEYS if key in keys]:
            raise InputError(
                f"kernel names a Python callable, so {needless[0]} has no meaning; for OpenCL use source"
            )
        return as_function(keys["kernel"], "kernel", folder), {}
    if "source" not in keys:
        raise InputError("the key source is missing; it must stand above the first [table]")
    sources, include = (
        [folder / as_text(each, key).replace("\\", "/") for each in as_list(keys.get(key, []))]
        for key in ("source", "include")
    )
    if absent := [each for each in include if not each.exists()]:
        raise InputError(
            f"include names {absent[0]}, which does not exist; give folders to search for headers"
        )
    # A file among the folders is a header that comes before the sources.
    sources = [each for each in include if each.is_file()] + sources
    include = [each for each in include if each.is_dir()] + [folder]
    options = " ".join(as_text(each, "options") for each in as_list(keys.get("options", [])))
    origin = {
        "sources": [str(each.resolve()) for each in sources],
        "include": [str(each.resolve()) for each in include],
    }
    return read_kernel(sources, include, options, folder, keys.get("macros") != "none"), origin
