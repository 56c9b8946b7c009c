"""Make a `Case` of a captured launch. The kernel's signature says what each argument's files mean."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from clref.conformance.captures.folders import AFTER, BEFORE, Capture, Content, DamagedCapture
from clref.conformance.captures.jit_layouts import SHAPE_BUFFER, JitMacros, code_through
from clref.conformance.core.allocation import Allocation
from clref.conformance.core.case import Case, Emulation, Execution, Origin
from clref.conformance.executors.emulated import settings_for
from clref.layouts.dtypes import DTYPES, U8, Array, DataType
from clref.layouts.errors import EmulatorLimit
from clref.layouts.format import Format
from clref.layouts.launch.binding import Access, Binding, ImageFormat
from clref.layouts.launch.program import (
    BYTES,
    LOCAL,
    POINTER,
    SCALARS,
    TENSOR,
    Argument,
    KernelProgram,
    Launch,
    Parameter,
)
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.reference.emulator.builtins.texels import texel_form
from clref.reference.emulator.frontend.constants import SAMPLER_BITS
from clref.reference.emulator.frontend.ir import Instruction, IrFunction, Module
from clref.reference.emulator.gaps import gaps_in
from clref.reference.emulator.launching import MOST_BYTES, translated

_ROW = Format.from_digits("row", "x")
_NULL = Argument(BYTES, "00" * 8)


@dataclass
class Recording:
    case: Case
    """Each buffer is a row of elements. Nothing is expected yet, since that is the emulator's own result."""
    module: Module
    after: dict[str, Array]
    """The bytes that the device left in each buffer. Some are missing if the program ended in the launch."""
    unrecorded: list[str]
    """The pointers that are neither null nor into a buffer that the layer knew. They are bound as null."""
    maybe_null: list[str]
    """The pointers that were set to a buffer and to null, in an order that the capture does not tell."""
    has_linear_sampler: bool

    @property
    def program(self) -> KernelProgram:
        assert isinstance(self.case.program, KernelProgram)
        return self.case.program

    @property
    def launch(self) -> Launch:
        return self.program.launches[0]

    @functools.cached_property
    def instructions(self) -> list[Instruction]:
        return self.module.instructions(self.launch.entry)

    @property
    def may_follow_stored_pointers(self) -> bool:
        """Whether the kernel may get an address from a buffer, a struct or an integer."""
        opcodes = {each.opcode for each in self.instructions}
        is_cast = "inttoptr" in opcodes and "ptrtoint" not in opcodes
        return is_cast or any(each.has_pointers for each in self.module.contents[self.launch.entry])

    @property
    def has_changes(self) -> bool:
        """Whether the device changed any buffer."""
        return any((raw != self.case.before[name].raw).any() for name, raw in self.after.items())

    def comparable(self, emulated: Execution) -> dict[str, Array]:
        """`after`, with the emulator's bytes in the gaps of structs and vectors, which hold no value."""
        found = dict(self.after)
        for name, raw in self.after.items():
            if (gaps := gaps_in(self.module, self.program, name, raw.size)) is not None:
                found[name] = np.where(gaps, emulated.after[name].raw, raw)
        return found

    def calls(self, pattern: str) -> list[Instruction]:
        """The calls of built-in functions whose mangled names match the pattern."""
        calls = (each for each in self.instructions if each.opcode == "call")
        return [
            each for each in calls if each.name not in self.module.functions and re.search(pattern, each.name)
        ]


@dataclass
class _Shared:
    """One buffer or image, and the parameters that it is bound to."""

    before: Content
    after: Content | None
    image: ImageFormat | None
    parameters: dict[int, Parameter] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "/".join(each.name for each in self.parameters.values())


def row(dtype: DataType, count: int, before: int = 0, after: int = 0) -> Layout:
    return Layout(dtype, _ROW, (count,), (before,), (after,))


def element_type(wanted: np.dtype[np.generic], size_bytes: int) -> DataType:
    """The wanted type, or u8 if clref has no such type or the buffer is no whole number of them."""
    found = next((each for each in DTYPES.values() if each.numpy == wanted and each.size_bits >= 8), U8)
    return U8 if size_bytes % found.size_bytes else found


def read_recording(
    capture: Capture, launch: Launch, source: KernelSource, origin: Origin, emulation: Emulation
) -> Recording | None:
    """None if the source lacks the kernel. Raises `DamagedCapture`, `BuildError` or `EmulatorLimit`."""
    module = translated(KernelProgram(source, "", ()), settings_for(emulation, 0)).module
    if launch.entry not in module.kernels:
        return None
    parameters = module.kernels[launch.entry].parameters
    if capture.argument_count not in (None, len(parameters)):
        raise DamagedCapture(
            f"{launch.entry} has {len(parameters)} parameters, but the launch has {capture.argument_count}"
        )
    function, memory = module.functions[launch.entry], _shared_memory(capture, parameters)
    names = {place: each.name for each in memory for place in each.parameters}
    arguments, unrecorded, maybe_null = [], [], []
    for place, parameter in enumerate(parameters):
        is_set_to_null = parameter.is_global_pointer and capture.local_bytes(place) is not None
        if place not in names:
            arguments.append(_plain_argument(capture, place, parameter, function))
            if parameter.is_global_pointer and not is_set_to_null and not _is_zero(capture.value(place)):
                unrecorded.append(parameter.name)
        elif parameter.is_global_pointer:
            arguments.append(Argument(POINTER, (names[place], capture.pointer_offset(place) or 0)))
            maybe_null += [parameter.name] if is_set_to_null else []
        else:
            arguments.append(Argument(TENSOR, names[place]))
    before = {each.name: np.fromfile(each.before.path, np.uint8) for each in memory}
    after = {each.name: np.fromfile(each.after.path, np.uint8) for each in memory if each.after}
    tensors = _jit_layouts(source, function, parameters, before.get(SHAPE_BUFFER))
    bindings = tuple(_binding(capture, each, tensors) for each in memory)
    program = KernelProgram(source, "", (dataclasses.replace(launch, arguments=tuple(arguments)),))
    allocations = {each.name: Allocation(each.layout, 0, before[each.name]) for each in bindings}
    case = Case(bindings, allocations, {}, {}, program, origin, emulation)
    samplers = (capture.sampler(place) for place, each in enumerate(parameters) if each.type == "sampler_t")
    is_linear = any(each & SAMPLER_BITS["CLK_FILTER_LINEAR"] for each in samplers)
    return Recording(case, module, after, unrecorded, maybe_null, is_linear)


def _is_zero(value: bytes | None) -> bool:
    return bool(value) and not any(value or b"")


def _shared_memory(capture: Capture, parameters: tuple[Parameter, ...]) -> list[_Shared]:
    found: dict[tuple[int, bool], _Shared] = {}
    for place, parameter in enumerate(parameters):
        is_image = parameter.is_image
        if is_image and re.search("3d|array", parameter.type):
            raise EmulatorLimit(f"the emulator cannot run a kernel with an {parameter.type}")
        # A buffer that was set for an earlier launch is recorded even after a null has taken its place.
        if not is_image and (not parameter.is_global_pointer or _is_zero(capture.value(place))):
            continue
        before, after = capture.content(BEFORE, place), capture.content(AFTER, place)
        if not before or before.is_image != is_image:
            is_known = after or capture.pointer_offset(place) is not None
            if is_image or (is_known and capture.local_bytes(place) is None):
                raise DamagedCapture(f"{BEFORE} has no file for argument {place}, {parameter.name}")
            continue
        shared = found.setdefault(
            (before.number, is_image),
            _Shared(before, after, capture.image(place, before) if is_image else None),
        )
        shared.parameters[place], shared.after = parameter, shared.after or after
        _check_sizes(shared.before, [before, after], 0 if is_image else capture.pointer_offset(place) or 0)
    if (total := sum(each.before.size_bytes for each in found.values())) > MOST_BYTES:
        raise EmulatorLimit(f"the buffers have {total:,} bytes, and the emulator takes {MOST_BYTES:,}")
    return list(found.values())


def _check_sizes(first: Content, others: list[Content | None], offset_bytes: int) -> None:
    for other in filter(None, others):
        if other.size_bytes != first.size_bytes:
            raise DamagedCapture(
                f"{other} has {other.size_bytes:,} bytes, but {first} is the same buffer "
                f"and has {first.size_bytes:,}"
            )
    if not first.size_bytes:
        raise DamagedCapture(f"{first} is empty")
    if offset_bytes > first.size_bytes:
        raise DamagedCapture(
            f"{first} has {first.size_bytes:,} bytes, but a pointer lies at {offset_bytes:,}"
        )


def _plain_argument(capture: Capture, place: int, parameter: Parameter, function: IrFunction) -> Argument:
    """An argument that is no buffer and no image."""
    what = f"argument {place}, `{parameter.type} {parameter.name}`"
    if parameter.is_local:
        if not (size_bytes := capture.local_bytes(place)):
            raise DamagedCapture(f"Local{place}.txt does not give the size of {what}")
        return Argument(LOCAL, size_bytes)
    if parameter.is_global_pointer:
        return _NULL
    if parameter.type == "sampler_t":
        return Argument(BYTES, capture.sampler(place).to_bytes(8, "little").hex())
    value, kind = capture.value(place), function.by_value.get(place, function.parameters[place].type)
    if value is None:
        raise DamagedCapture(f"Argument{place}.bin is missing, which holds {what}")
    if len(value) != kind.size_bytes:
        raise DamagedCapture(f"Argument{place}.bin has {len(value)} bytes, but {what}, has {kind.size_bytes}")
    if parameter.type in SCALARS:
        return Argument(parameter.type, np.frombuffer(value, SCALARS[parameter.type]).item())
    return Argument(BYTES, value.hex())


def _jit_layouts(
    source: KernelSource, function: IrFunction, parameters: tuple[Parameter, ...], shape_info: Array | None
) -> dict[str, Layout]:
    lines = [each.at for block in function.blocks for each in block if each.at]
    if not lines or not source.mentions(r"#\s*define\s+\w+_(LAYOUT|FORMAT)_"):
        return {}
    numbers = None if shape_info is None else shape_info[: shape_info.size // 4 * 4].view(np.int32)
    return JitMacros(code_through(source, lines[0]), numbers).layouts(parameters)


def _binding(capture: Capture, shared: _Shared, tensors: Mapping[str, Layout]) -> Binding:
    size_bytes, image = shared.before.size_bytes, shared.image
    # Of a buffer that is bound twice, what is written to it matters most.
    places = sorted(shared.parameters, key=lambda place: shared.parameters[place].is_const)
    parameter = shared.parameters[places[0]]
    declared = SCALARS.get(re.sub(r"\d*\*$", "", parameter.type), "u1")
    dtype, tensor = element_type(np.dtype(declared), size_bytes), tensors.get(parameter.name)
    if image:
        channel, count = texel_form(image)
        if image.width * image.height * count * channel.itemsize != size_bytes:
            raise DamagedCapture(
                f"the texels of {shared.before} are not CL_{image.order} of CL_{image.channel_type}"
            )
        dtype = element_type(channel, size_bytes)
        shape = (1, count * channel.itemsize // dtype.size_bytes, image.height, image.width)
        tensor = Layout(dtype, "byxf", shape)
    elif tensor:
        fits = tensor.size_bytes <= size_bytes and not size_bytes % tensor.dtype.size_bytes
        tensor = tensor if fits and not capture.pointer_offset(places[0]) else None
    dtype = tensor.dtype if tensor else dtype
    access = Access.READ if parameter.is_const else Access.READ_WRITE
    return Binding(shared.name, row(dtype, size_bytes // dtype.size_bytes), access, image, tensor=tensor)
