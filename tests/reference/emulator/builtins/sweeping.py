"""A sweep is one kernel with many calls of built-in functions. It runs on the emulator and on a runtime."""

import itertools
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clref.layouts.launch.binding import ImageFormat
from clref.layouts.launch.program import SCALARS
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.runtime.programs import build, find_entry
from clref.reference.emulator.running import run
from clref.reference.emulator.settings import HostBuffer, Settings
from tests.reference.emulator.programs import C_NAMES, program_of

INTEGERS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong")
FLOATS = ("half", "float", "double")
ROUNDINGS = ("", "_rte", "_rtz", "_rtp", "_rtn")
RUNTIMES = ("pocl", "intel")
INTEL = ("intel",)
_PRAGMAS = "".join(
    f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif\n"
    for name in ("cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")
)


class Call(NamedTuple):
    text: str
    scalar: str
    width: int = 1
    ulps: float = 0
    """The error that OpenCL allows."""
    scale: np.ndarray | None = None
    """The numbers whose ULP is meant, if that is not the result's."""
    domain: np.ndarray | bool = True
    """Where OpenCL defines the result."""

    @property
    def function(self):
        return re.match(r"\(?(\w*)", self.text)[1]


class Picture(NamedTuple):
    declaration: str
    texels: np.ndarray
    """Rows, columns and channels."""
    order: str
    channel_type: str

    @property
    def format(self):
        return ImageFormat(self.texels.shape[1], self.texels.shape[0], self.order, self.channel_type)


@dataclass(eq=False)
class Sweep:
    name: str
    calls: list[Call]
    values: dict = field(default_factory=dict)
    """The kernel's parameters: arrays and pictures."""
    setup: str = ""
    """Statements before the calls. They know the item's number i."""
    size: tuple[int, ...] = (64,)
    local: tuple[int, ...] = (1,)
    offset: tuple[int, ...] = ()
    options: str = "-cl-std=CL3.0"
    head: str = ""
    runtimes: tuple[str, ...] = RUNTIMES
    operands: dict = field(default_factory=dict)
    """The variables that `setup` declares, with a row for each item."""

    @property
    def text(self):
        parameters = [
            f"{each.declaration} {name}"
            if isinstance(each, Picture)
            else f"global {C_NAMES[each.dtype]} *{name}"
            for name, each in self.values.items()
        ]
        x, y, z = (f"(get_global_id({axis}) - get_global_offset({axis}))" for axis in range(3))
        lines = [
            f"{_PRAGMAS}{self.head}\nkernel void k({', '.join([*parameters, 'global uchar *out'])}) {{",
            f"const int i = {x} + get_global_size(0) * ({y} + get_global_size(1) * {z});",
            self.setup,
        ]
        for call, start in zip(self.calls, self._starts, strict=False):
            place = f"((global {vector(call.scalar, call.width)} *)(out + {start}))[i]"
            lines.append(f"{place} = {call.text};")
        return "\n".join([*lines, "}"])

    @property
    def _starts(self):
        items = -(-np.prod(self.size) // 128) * 128
        sizes = (items * room(each.width) * dtype_of(each.scalar).itemsize for each in self.calls)
        return [0, *itertools.accumulate(sizes)]

    def program(self):
        values = {
            name: HostBuffer(each.texels.reshape(-1).view(np.uint8), image=each.format)
            if isinstance(each, Picture)
            else each
            for name, each in self.values.items()
        }
        values["out"] = HostBuffer(np.zeros(self._starts[-1] + 1, np.uint8))
        return program_of(self.text, values, self.size, self.local, self.options, offset=self.offset)

    def emulated(self, **settings):
        """By its text the result of each call, and by its name each value."""
        result = run(*self.program(), Settings(**settings))
        assert not result.observations, result.observations
        return self._unpacked(result.after)

    def on(self, runtime):
        device = open_device(runtime)
        cl, values = device.cl, self.values | {"out": np.zeros(self._starts[-1] + 1, np.uint8)}
        kernel = find_entry(build(device.context, self.text, (self.options, "-w")), "k")
        memories = {name: _allocated(device, each) for name, each in values.items()}
        kernel.set_args(*memories.values())
        cl.enqueue_nd_range_kernel(device.queue, kernel, self.size, self.local, self.offset or None)
        return self._unpacked({name: _fetched(device, memories[name], each) for name, each in values.items()})

    def _unpacked(self, buffers):
        found, items = {}, np.prod(self.size)
        for call, start in zip(self.calls, self._starts, strict=False):
            rows = np.frombuffer(buffers["out"], dtype_of(call.scalar), items * room(call.width), start)
            found[call.text] = rows.reshape(items, -1)[:, : call.width]
        assert len(found) == len(self.calls), "a call is there twice"
        for name, each in self.values.items():
            array = each.texels if isinstance(each, Picture) else each
            found[name] = buffers[name].view(array.dtype).reshape(array.shape)
        return found


def _allocated(device, value):
    cl = device.cl
    if not isinstance(value, Picture):
        return device.allocate(value.nbytes, np.ascontiguousarray(value))
    kind, texels = value.declaration.split()[-1], value.texels
    order, channel_type = getattr(cl.channel_order, value.order), getattr(cl.channel_type, value.channel_type)
    shape = (value.format.width, value.format.height)[: 2 if kind == "image2d_t" else 1]
    buffer = device.allocate(texels.nbytes) if kind == "image1d_buffer_t" else None
    kept = cl.ImageFormat(order, channel_type)
    image = cl.create_image(device.context, cl.mem_flags.READ_WRITE, kept, shape, buffer=buffer)
    # pyopencl's enqueue_copy refuses 1-D images.
    cl._cl._enqueue_write_image(device.queue, image, (0, 0, 0), (*shape, 1, 1)[:3], texels)
    return image


def _fetched(device, memory, value):
    if not isinstance(value, Picture):
        return device.read(memory)
    raw, region = np.empty(value.texels.nbytes, np.uint8), (value.format.width, value.format.height, 1)
    device.cl._cl._enqueue_read_image(device.queue, memory, (0, 0, 0), region, raw)
    return raw


def dtype_of(scalar):
    return np.dtype(SCALARS[scalar])


def vector(scalar, width):
    return f"{scalar}{width}" if width > 1 else scalar


def room(width):
    return 4 if width == 3 else width


def runtimes_for(*scalars):
    """PoCL has no half arithmetic."""
    return INTEL if "half" in scalars else RUNTIMES


def edges(scalar):
    """The values of a type at which functions tend to go wrong, with both signs."""
    dtype = dtype_of(scalar)
    if dtype.kind != "f":
        bits = 8 * dtype.itemsize
        powers = [2**each + step for each in (7, 8, 15, 16, 23, 24, 31, 32, 53, 63) for step in (-1, 0, 1)]
        sizes = [each for each in (0, 1, 2, 3, bits - 1, bits, *powers) if each < 2**bits]
        return np.unique(
            np.array([sign * each % 2**bits for each in sizes for sign in (1, -1)], f"u{bits // 8}")
        ).view(dtype)
    info = np.finfo(dtype)
    tiny, whole = info.smallest_subnormal, 2.0**info.nmant
    sizes = [0, tiny, 3 * tiny, info.smallest_normal - tiny, info.smallest_normal, info.eps, 0.25]
    sizes += [
        0.5 - info.epsneg / 2,
        0.5,
        1 - info.epsneg,
        1,
        1 + info.eps,
        1.5,
        1.7,
        2,
        2.5,
        3,
        np.pi / 2,
        np.pi,
    ]
    sizes += [8, 10, 127.5, 255.5, whole - 0.5, whole + 1, 2 * whole, np.log(info.max), np.sqrt(info.max)]
    sizes = np.array([*sizes, info.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def drawn(scalar, count, seed=0):
    """Half of them have random bits. The others are of an ordinary size."""
    random, dtype = np.random.default_rng(seed), dtype_of(scalar)
    anything = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind != "f":
        return anything >> (
            random.integers(0, 8 * dtype.itemsize, count) * random.integers(0, 2, count)
        ).astype(dtype)
    ordinary = (random.standard_normal(count) * 4.0 ** random.integers(-1, 3, count)).astype(dtype)
    # OpenCL leaves signalling NaNs to the device.
    return np.where(np.isnan(anything) | (random.random(count) < 0.5), ordinary, anything)


def mixed(scalar, count, seed=0):
    """Edge values and drawn ones, shuffled."""
    pool = np.concatenate([edges(scalar), drawn(scalar, count, seed)])[:count]
    return np.random.default_rng(seed).permutation(pool)


def same_bits(first, second):
    """Any NaN is as good as another."""
    bits = f"u{first.itemsize}"
    return (first.view(bits) == second.view(bits)) | ((first != first) & (second != second))


def errors_in_ulps(call, result, other):
    """An infinity counts as the number after the largest. A zero with the wrong sign is infinitely far."""
    if result.dtype.kind != "f":
        return np.where(result == other, 0, np.inf)
    info = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        # Halved, the number after the largest double is a double.
        first, second = (
            np.where(
                np.isinf(each), np.copysign(2.0 ** (info.maxexp - 1), each, dtype="f8"), each.astype("f8") / 2
            )
            for each in (result, other)
        )
        size = np.minimum(np.maximum(abs(result), abs(other)) if call.scale is None else call.scale, info.max)
        exponent = np.frexp(np.maximum(size, info.smallest_normal))[1] - 1 - info.nmant
        apart = np.where(
            np.isinf(result) | np.isinf(other),
            np.ldexp(first - second, 1 - exponent),
            np.ldexp(result.astype("f8") - other, -exponent),
        )
    is_beyond_measure = np.isnan(apart) | ((apart == 0) & (call.scale is None))
    return np.where(same_bits(result, other), 0, np.where(is_beyond_measure, np.inf, abs(apart)))


def is_close(call, result, other):
    """The emulator's own result is rounded, which adds half a ULP to the bound."""
    if not call.ulps:
        return same_bits(result, other)
    return errors_in_ulps(call, result, other) <= call.ulps + 0.5


def disagreements(sweep, ours, theirs, is_excused=lambda text, result: np.False_):
    """A line for each call and each buffer that differs."""
    found = []
    for call in sweep.calls:
        wrong = (
            ~is_close(call, ours[call.text], theirs[call.text])
            & call.domain
            & ~is_excused(call.text, ours[call.text])
        )
        places = np.argwhere(wrong)
        examples = [_example(sweep, call, ours, theirs, *each) for each in places[:: len(places) // 3 + 1]]
        if examples:
            found.append(f"{call.text} differs {len(places)} times: {'; '.join(examples)}")
    for name in sweep.values:
        places = np.flatnonzero(~same_bits(ours[name], theirs[name]) & ~is_excused(name, ours[name]))
        if len(first := places[:4]):
            ours_there, theirs_there = ours[name].flat[first], theirs[name].flat[first]
            found.append(f"{name} differs {len(places)} times: {first} has {ours_there}, not {theirs_there}")
    return found


def _example(sweep, call, ours, theirs, item, component):
    names = [each for each in sweep.operands if re.search(rf"\b{each}\b", call.text)]
    is_per_component = call.width > 1 and not call.function.startswith("shuffle")
    given = [
        f"{each}={sweep.operands[each][item, component if is_per_component else slice(None)]!s}"
        for each in names
    ]
    result, other = (each[call.text][item, component] for each in (ours, theirs))
    return f"{' '.join(given) or f'i={item}'} gives {result!s}, not {other!s}"
