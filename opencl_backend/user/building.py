"""Build a user's kernel for some shapes. This runs in a worker process."""

import contextlib
import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from clref.layouts.errors import BuildError, DeviceError
from clref.layouts.launch.program import KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.programs import KERNELS, build, find_entry, read_source
from clref.opencl_backend.user import batching, sub_groups
from clref.opencl_backend.user.signatures import SignedKernel, build_signed, signed

_HALF = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"
_REVERSED = "".join(
    f"#define get_{which}_id(d) (get_{count}(d) - 1 - get_{which}_id(d))\n"
    for which, count in (("global", "global_size"), ("local", "local_size"), ("group", "num_groups"))
)
_LACKS = {
    "sub_groups": ("sub-group functions that cannot be emulated", r"'(_cl_)?(intel_)?sub_group_\w+'"),
    "f16": (
        "half arithmetic",
        r"cl_khr_fp16|type '[\w ]*\bhalf\b|'(_cl_)?(convert_|as_)?half\d*(_\w+)?'|half precision",
    ),
}
_OWN_SYMBOL = re.compile(r"Symbols not found.*_Z\d+native_\w+Dh")
_LANGUAGES = ("CL1.1", "CL1.2", "CL2.0", "CL3.0", "CL3.1", "CLC++", "CLC++1.0", "CLC++2021")
_SEES_ITS_VERSION = r"__OPENCL_C_VERSION__|__opencl_c_|#\s*include"
_RENAMING_ROUNDS = 3


class Lacks(DeviceError):
    """The kernel needs something that another device may have: a feature, a trait or a language."""

    def __init__(self, message: str, need: str) -> None:
        super().__init__(message, need)
        self.need = need

    def __str__(self) -> str:
        return str(self.args[0])


class Built(NamedTuple):
    kernel: SignedKernel
    is_batched: bool
    sub_group_size: int = 0
    """0 if the kernel uses no sub-groups, or if the device picks a size and does not tell it."""
    is_size_required: bool = False
    """The device's own sub-groups must have that size, since the kernel or the spec says so."""


class _Unit(NamedTuple):
    """What one build of the source depends on."""

    macros: str
    entry: str
    head: str = ""
    """What stands before the macros, and only once in a batch."""


def can_run_backwards(kernel: KernelSource) -> bool:
    """Not if it also learns its place from functions that are not renumbered."""
    return not kernel.mentions(r"sub_group|linear_id|\bwork_group_(?!size|barrier)|\basm\b|__asm")


@functools.lru_cache(16)
def build_programs(device: Device, programs: tuple[KernelProgram, ...]) -> list[list[Built]]:
    """Each launch of each of several programs that have one source."""
    source = programs[0].source
    launches = [(launch, each.sub_group_size) for each in programs for launch in each.launches]
    units = [
        _Unit(_macros(device, each, launch), launch.entry) for each in programs for launch in each.launches
    ]
    if sub_groups.is_emulated(source, device.description):
        built = _with_emulated_sub_groups(device, source, units, [wanted for _, wanted in launches])
    elif sub_groups.is_native(source, device.description):
        built = [
            _with_native_sub_groups(device, source, unit, launch, wanted)
            for unit, (launch, wanted) in zip(units, launches, strict=True)
        ]
    else:
        built = _build_units(device, source, units)
    in_order = iter(built)
    return [[next(in_order) for _ in each.launches] for each in programs]


def _macros(device: Device, program: KernelProgram, launch: Launch) -> str:
    text = f'#line 1 "(defines)"\n{program.macros}'
    if sub_groups.is_flattened(device, program, launch):
        x, y, z = (*(launch.local_size or ()), 1)[:3]
        sizes = f"#define CLREF_LOCAL_X {x}\n#define CLREF_LOCAL_Y {y}\n#define CLREF_LOCAL_Z {z}\n"
        return sizes + read_source(KERNELS / "flat_groups.h") + text
    # In a smaller last group the reversed local and global ids would not agree.
    return text + _REVERSED if program.backwards and launch.is_uniform else text


def _with_emulated_sub_groups(
    device: Device, source: KernelSource, units: Sequence[_Unit], wanted: Sequence[int]
) -> list[Built]:
    def build_with(sizes: list[int]) -> list[Built]:
        heads = map(sub_groups.emulating, sizes)
        sized = [unit._replace(head=head) for unit, head in zip(units, heads, strict=True)]
        built = _build_units(device, source, sized)
        return [each._replace(sub_group_size=size) for each, size in zip(built, sizes, strict=True)]

    guessed = [size or sub_groups.likely_size(source) for size in wanted]
    first = build_with(guessed)
    asked = [each.kernel.asked_size or each.sub_group_size for each in first]
    return first if asked == guessed else build_with(asked)


def _with_native_sub_groups(
    device: Device, source: KernelSource, unit: _Unit, launch: Launch, wanted: int
) -> Built:
    """The size that the kernel asks for, or else the one that is wanted, or else the device's choice."""
    (plain,) = _build_units(device, source, [unit._replace(head=sub_groups.forcing(0))])
    if asked := plain.kernel.asked_size:
        return plain._replace(sub_group_size=asked, is_size_required=True)
    if not sub_groups.can_force(source):
        return plain
    if wanted and sub_groups.can_form(device, launch, wanted):
        # The source is known to build, so an error means that the device has no such size.
        with contextlib.suppress(BuildError, Lacks):
            (forced,) = _build_units(device, source, [unit._replace(head=sub_groups.forcing(wanted))])
            return forced._replace(sub_group_size=wanted, is_size_required=True)
    return plain._replace(sub_group_size=sub_groups.chosen_size(device, plain.kernel.handle, launch))


def _build_units(device: Device, source: KernelSource, units: Sequence[_Unit]) -> list[Built]:
    """The options are tried as written first, since some devices build a language that they do not list."""
    language, listed = source.language, device.description.languages
    try:
        return _build_as_written(device, source, units)
    except BuildError as error:
        if language in listed or language not in _LANGUAGES:
            raise
        failure = error
    # OpenCL C 3.0 is 2.0 with some features made optional, so what builds as both means the same in both.
    text = " ".join([source.code, *source.options, *(unit.macros for unit in units)])
    if language == "CL2.0" and "CL3.0" in listed and not re.search(_SEES_ITS_VERSION, text):
        try:
            return _build_as_written(device, source.in_language("CL3.0"), units)
        except BuildError as error:
            failure = BuildError(f"as CL3.0, {error}")
    raise Lacks(
        f"the options ask for -cl-std={language}, and {device} has only {', '.join(listed)}; "
        f"choose another device or another -cl-std\n{failure}",
        language,
    )


def _build_as_written(device: Device, source: KernelSource, units: Sequence[_Unit]) -> list[Built]:
    source = KernelSource(source.text, (*source.options, "-cl-kernel-arg-info"))
    built: dict[_Unit, Built] = {}
    for entry, head in dict.fromkeys((unit.entry, unit.head) for unit in units):
        alike = [unit for unit in dict.fromkeys(units) if (unit.entry, unit.head) == (entry, head)]
        handles = _build_group(device, source, entry, _HALF + head, [unit.macros for unit in alike])
        built |= dict(zip(alike, handles, strict=True))
    return [built[unit] for unit in units]


def _build_group(
    device: Device, source: KernelSource, entry: str, head: str, macros: list[str]
) -> list[Built]:
    # Elsewhere a build is quick, so batching would gain little.
    if len(macros) > 1 and device.description.platform == "PoCL":
        with contextlib.suppress(BuildError):
            if program := _build_batch(device, source, entry, head, macros):
                names = [batching.renamed(entry, index) for index in range(len(macros))]
                return [Built(signed(device, find_entry(program, name)), is_batched=True) for name in names]
    return [Built(_build_alone(device, source, entry, head + each), is_batched=False) for each in macros]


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


def _build_alone(device: Device, kernel: KernelSource, entry: str, head: str) -> SignedKernel:
    try:
        return build_signed(device, head + kernel.text, kernel.options, entry)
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
    if kernel.relaxing_option and (line := next((each for each in errors if _OWN_SYMBOL.search(each)), None)):
        raise DeviceError(
            f"with {kernel.relaxing_option}, {device} calls a function in half that it lacks itself; "
            f"choose another device, or leave the option out\n{line}"
        )
    raise BuildError(f"the kernel does not build on {device}:\n{log}")
