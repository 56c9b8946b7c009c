"""Build a user's kernel for some shapes. This runs in a worker process."""

import contextlib
import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from clref.layouts.errors import BuildError, DeviceError
from clref.layouts.launch.program import KernelProgram, Launch, Parameter
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.programs import KERNELS, build, find_entry, read_source
from clref.opencl_backend.user import batching

USUAL_SUB_GROUP_SIZE = 16
_HALF = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"
_REVERSED = "".join(
    f"#define get_{which}_id(d) (get_{count}(d) - 1 - get_{which}_id(d))\n"
    for which, count in (("global", "global_size"), ("local", "local_size"), ("group", "num_groups"))
)
_BLOCK_FUNCTIONS = [
    f"intel_sub_group_block_{verb}{kind}{count}"
    for verb in ("read", "write")
    for kind in ("", "_ui", "_us", "_uc", "_ul")
    for count in ("", 2, 4, 8, 16)
]
_OWN_BLOCKS = "".join(f"#undef {name}\n#define {name} {name}_emulated\n" for name in _BLOCK_FUNCTIONS)
"""The runtime may declare these names itself."""
_LACKS = {
    "sub_groups": ("sub-group functions that cannot be emulated", r"'(_cl_)?(intel_)?sub_group_\w+'"),
    "f16": (
        "half arithmetic",
        r"cl_khr_fp16|type '[\w ]*\bhalf\b|'(_cl_)?(convert_|as_)?half\d*(_\w+)?'|half precision",
    ),
}
_NEVER_EMULATED = r"\b(intel_)?sub_group_(?!block_(read|write)|size|id|local_id)|sub_group_\w+_mask|image2d_t"
"""What sub_groups.h may lack: functions in which lanes meet, and block reads of images."""
_RENAMING_ROUNDS = 3


class Lacks(DeviceError):
    """The kernel needs something that another device may have: a feature or a trait, by its name."""

    def __init__(self, message: str, need: str) -> None:
        super().__init__(message, need)
        self.need = need

    def __str__(self) -> str:
        return str(self.args[0])


class Built(NamedTuple):
    handle: Any
    sub_group_size: int
    """0 unless sub-groups are emulated."""
    is_batched: bool


class _Unit(NamedTuple):
    """What one build of the source depends on."""

    macros: str
    entry: str
    sub_group_size: int


def is_emulated(kernel: KernelSource, device: DeviceDescription) -> bool:
    """Whether the kernel's sub-groups come from sub_groups.h, which can give them any size."""
    if not kernel.mentions("sub_group"):
        return False
    # Some versions of PoCL have sub-groups, but a verdict should not depend on the version.
    is_preferred = device.platform == "PoCL" and not kernel.mentions(_NEVER_EMULATED)
    return is_preferred or "sub_groups" not in device.features


def can_run_backwards(kernel: KernelSource) -> bool:
    """Not if it also learns its place from functions that are not renumbered."""
    return not kernel.mentions(r"sub_group|linear_id|\bwork_group_(?!size|barrier)|\basm\b|__asm")


def is_flattened(device: Device, program: KernelProgram, launch: Launch) -> bool:
    """Whether work-groups must run as one row, because the device forms sub-groups only along dimension 0."""
    has_rows = math.prod((launch.local_size or ())[1:]) > 1
    is_native = program.source.mentions("sub_group") and not is_emulated(program.source, device.description)
    return has_rows and is_native and not device.traits.linear_sub_groups


@functools.lru_cache(16)
def build_programs(device: Device, programs: tuple[KernelProgram, ...]) -> list[list[Built]]:
    """Each launch of each of several programs that have one source."""
    source, usual = programs[0].source, 0
    if is_emulated(source, device.description):
        literal = re.search(r"(?i)reqd_sub_group_size\s*\(\s*(4|8|16|32|64)\s*\)", source.code)
        usual = int(literal[1]) if literal else USUAL_SUB_GROUP_SIZE
    units = [
        _Unit(_macros(device, each, launch), launch.entry, usual and (each.sub_group_size or usual))
        for each in programs
        for launch in each.launches
    ]
    built = _build_units(device, source, units)
    if usual:
        sizes = [asked_size(device, each.handle) or each.sub_group_size for each in built]
        asked = [unit._replace(sub_group_size=size) for unit, size in zip(units, sizes, strict=True)]
        built = built if asked == units else _build_units(device, source, asked)
    in_order = iter(built)
    return [[next(in_order) for _ in each.launches] for each in programs]


def parameters(device: Device, handle: Any) -> list[Parameter]:
    """The kernel's signature. Names and types are empty if the runtime does not tell."""
    cl, found = device.cl, []
    for index in range(handle.num_args):
        try:
            name, type_name, space, qualifier = (
                handle.get_arg_info(index, getattr(cl.kernel_arg_info, key))
                for key in ("NAME", "TYPE_NAME", "ADDRESS_QUALIFIER", "TYPE_QUALIFIER")
            )
        except cl.Error:
            name, type_name, space, qualifier = "", "", 0, 0
        type_name = type_name.replace("unsigned ", "u").replace(" *", "*")
        is_const = bool(qualifier & cl.kernel_arg_type_qualifier.CONST)
        found.append(Parameter(name, type_name, space == cl.kernel_arg_address_qualifier.LOCAL, is_const))
    return found


def asked_size(device: Device, handle: Any) -> int:
    with contextlib.suppress(device.cl.Error):
        if match := re.search(r"hint\(\s*(\d+)\s*,\s*7\s*,\s*11\s*\)", handle.attributes):
            return int(match[1])
    return 0


def _macros(device: Device, program: KernelProgram, launch: Launch) -> str:
    text = f'#line 1 "(defines)"\n{program.macros}'
    if is_flattened(device, program, launch):
        x, y, z = (*(launch.local_size or ()), 1)[:3]
        sizes = f"#define CLREF_LOCAL_X {x}\n#define CLREF_LOCAL_Y {y}\n#define CLREF_LOCAL_Z {z}\n"
        return sizes + read_source(KERNELS / "flat_groups.h") + text
    # In a smaller last group the reversed local and global ids would not agree.
    return text + _REVERSED if program.backwards and launch.is_uniform else text


def _build_units(device: Device, source: KernelSource, units: Sequence[_Unit]) -> list[Built]:
    source = KernelSource(source.text, (*source.options, "-cl-kernel-arg-info"))
    built: dict[_Unit, Built] = {}
    for entry, size in dict.fromkeys(unit[1:] for unit in units):
        alike = [unit for unit in dict.fromkeys(units) if unit[1:] == (entry, size)]
        handles = _build_group(device, source, entry, size, [unit.macros for unit in alike])
        built |= dict(zip(alike, handles, strict=True))
    return [built[unit] for unit in units]


def _build_group(
    device: Device, source: KernelSource, entry: str, size: int, macros: list[str]
) -> list[Built]:
    head = _HALF
    if size:
        head += f"#define CLREF_SUB_GROUP_SIZE {size}\n{_OWN_BLOCKS}{read_source(KERNELS / 'sub_groups.h')}"
    # Elsewhere a build is quick, so batching would gain little.
    if len(macros) > 1 and device.description.platform == "PoCL":
        with contextlib.suppress(BuildError):
            if program := _build_batch(device, source, entry, head, macros):
                names = [batching.renamed(entry, index) for index in range(len(macros))]
                return [Built(find_entry(program, name), size, True) for name in names]
    return [Built(_build_alone(device, source, entry, head + each), size, False) for each in macros]


@functools.lru_cache(16)
def _names_to_rename(kernel: KernelSource, entry: str) -> set[str]:
    """Shared between builds, so that what one learns saves the next a try. Empty means: do not batch."""
    return batching.declared_names(kernel, entry) if batching.can_batch(kernel) else set()


def _build_batch(
    device: Device, kernel: KernelSource, entry: str, head: str, preambles: Sequence[str]
) -> Any:
    names = _names_to_rename(kernel, entry)
    for _ in range(_RENAMING_ROUNDS):
        if not names or not (text := batching.batched(kernel, preambles, names)):
            break
        try:
            return build(device.context, head + text, kernel.options)
        except BuildError as error:
            if not (more := batching.clashing_names(str(error)) - names):
                break
            names |= more
    names.clear()
    return None


def _build_alone(device: Device, kernel: KernelSource, entry: str, head: str) -> Any:
    try:
        return find_entry(build(device.context, head + kernel.text, kernel.options), entry)
    except BuildError as error:
        log = re.sub(r" <Spelling=[^>]*>|\nDevice .* failed to build the program.*", "", str(error))
    errors = [line for line in log.splitlines() if re.search(r"error|Cannot find symbol", line)]
    for feature, (what, pattern) in _LACKS.items():
        line = next((line for line in errors if re.search(pattern, line)), None)
        if line and feature not in device.description.features:
            raise Lacks(
                f"the kernel needs {what}, which {device} lacks; install the intel extra "
                f"(`pip install '.[intel]'` in clref's folder), or choose another device\n{line}",
                feature,
            )
    raise BuildError(f"the kernel does not build on {device}:\n{log}")
