"""Build a user's kernel for some launches. This runs in a worker process."""

import contextlib
import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clref.layouts.errors import BuildError, DeviceError
from clref.layouts.launch.source import UserKernel
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.device import Device
from clref.opencl_backend.runtime.programs import KERNELS, build, find_entry, read_source
from clref.opencl_backend.user import batching as user_batch

USUAL_SUB_GROUP_SIZE = 16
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
_RENAMING_ROUNDS = 3


class Lacks(DeviceError):
    """The kernel needs a feature, the second argument, that another device may have."""

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class Launch:
    """All that differs between two shapes of one kernel. It holds only what JSON can."""

    macros: str
    arguments: tuple[tuple[str, Any], ...]
    """Each is ("tensor", role), ("local", bytes), ("scratch", bytes) or (scalar type, number)."""
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    backwards: bool = False
    """Hand out the ids in descending order, which is as legal a schedule as any other."""
    sub_group_size: int = 0
    """For emulation, unless the kernel asks for a size."""


class Parameter(NamedTuple):
    name: str
    type: str
    is_local: bool
    is_const: bool


class Built(NamedTuple):
    handle: Any
    sub_group_size: int
    """0 unless sub-groups are emulated."""
    is_batched: bool


def is_emulated(kernel: UserKernel, device: DeviceDescription) -> bool:
    """Whether the kernel uses sub-groups, and the device has none."""
    return kernel.mentions("sub_group") and "sub_groups" not in device.features


def can_run_backwards(kernel: UserKernel) -> bool:
    """Not if it also learns its place from functions that are not renumbered."""
    return not kernel.mentions(r"sub_group|linear_id|\bwork_group_(?!size|barrier)|\basm\b|__asm")


@functools.lru_cache(16)
def build_launches(device: Device, kernel: UserKernel, launches: tuple[Launch, ...]) -> list[Built]:
    if not is_emulated(kernel, device.description):
        return _build_group(device, kernel, launches, 0)
    literal = re.search(r"(?i)reqd_sub_group_size\s*\(\s*(4|8|16|32|64)\s*\)", kernel.code)
    guess = int(literal[1]) if literal else USUAL_SUB_GROUP_SIZE
    built = _build_by_size(device, kernel, launches, [each.sub_group_size or guess for each in launches])
    asked = [asked_size(device, each.handle) or each.sub_group_size for each in built]
    is_right = asked == [each.sub_group_size for each in built]
    return built if is_right else _build_by_size(device, kernel, launches, asked)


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
    if device.description.platform != "Oclgrind":  # Which answers with stray bytes.
        with contextlib.suppress(device.cl.Error):
            if match := re.search(r"hint\(\s*(\d+)\s*,\s*7\s*,\s*11\s*\)", handle.attributes):
                return int(match[1])
    return 0


def _build_by_size(
    device: Device, kernel: UserKernel, launches: Sequence[Launch], sizes: Sequence[int]
) -> list[Built]:
    groups = {
        size: iter(
            _build_group(device, kernel, [a for a, b in zip(launches, sizes, strict=True) if b == size], size)
        )
        for size in set(sizes)
    }
    return [next(groups[size]) for size in sizes]


def _build_group(device: Device, kernel: UserKernel, launches: Sequence[Launch], size: int) -> list[Built]:
    head = _HALF
    if size:
        head += f"#define CLREF_SUB_GROUP_SIZE {size}\n{read_source(KERNELS / 'sub_groups.h')}"
    preambles = [f'#line 1 "(defines)"\n{each.macros}{_REVERSED * each.backwards}' for each in launches]
    kernel = dataclasses.replace(kernel, options=(*kernel.options, "-cl-kernel-arg-info"))
    # Elsewhere a build is quick, so batching would gain little.
    if len(launches) > 1 and device.description.platform == "PoCL":
        with contextlib.suppress(BuildError):
            if program := _build_batch(device, kernel, head, preambles):
                names = [user_batch.renamed(kernel.entry, index) for index in range(len(launches))]
                return [Built(find_entry(program, name), size, True) for name in names]
    return [Built(_build_alone(device, kernel, head + each + kernel.text), size, False) for each in preambles]


@functools.lru_cache(16)
def _names_to_rename(kernel: UserKernel) -> set[str]:
    """Shared between builds, so that what one learns saves the next a try. Empty means: do not batch."""
    return user_batch.declared_names(kernel) if user_batch.can_batch(kernel) else set()


def _build_batch(device: Device, kernel: UserKernel, head: str, preambles: Sequence[str]) -> Any:
    names = _names_to_rename(kernel)
    for _ in range(_RENAMING_ROUNDS):
        if not names or not (text := user_batch.batched(kernel, preambles, names)):
            break
        try:
            return build(device.context, head + text, kernel.options)
        except BuildError as error:
            if not (more := user_batch.clashing_names(str(error)) - names):
                break
            names |= more
    names.clear()
    return None


def _build_alone(device: Device, kernel: UserKernel, text: str) -> Any:
    try:
        return find_entry(build(device.context, text, kernel.options), kernel.entry)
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
