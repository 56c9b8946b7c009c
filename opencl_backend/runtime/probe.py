"""Measure what a device really does, since the flags that it reports can be wrong.

A broken runtime may abort, hang or eat all memory in here, so these functions are for a child process.
"""

import functools
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

from clref.layouts.dtypes import BF16, F16, Array, DataType
from clref.layouts.errors import BuildError, DeviceError, LaunchError
from clref.opencl_backend.runtime.connection import Connection
from clref.opencl_backend.runtime.description import LARGE_LOCAL_BYTES, Identity
from clref.opencl_backend.runtime.programs import KERNELS, build, find_entry, read_source

SOURCE, TRAITS_SOURCE = KERNELS / "probe.cl", KERNELS / "probe_traits.cl"
CORES_SOURCE = KERNELS / "probe_tensor_cores.cl"
EXACT_DIVIDE = "-cl-fp32-correctly-rounded-divide-sqrt"
NEEDED = (
    "contraction can be turned off",
    "exact fma",
    "exact divide",
    "exact sqrt",
    "subnormals",
    "exact f16 stores",
)
"""What bit-exact results rely on."""

_COUNT = 4096
_RESULTS = 8
_WARPS = 1024
_GUARD_BYTES = 4096
_MOST_GROWTH_BYTES = 2**30


def arithmetic(identity: Identity) -> tuple[tuple[str, ...], dict[str, bool]]:
    """The build options to use, and the facts found with them. Raises if the device is of no use."""
    device = _connect(identity)
    random = np.random.default_rng(0)
    a, b = random.uniform(0.5, 2, (2, _COUNT)).astype(np.float32)
    a[:512] = a[:512].astype(np.float16).astype(np.float32) + np.float32(2**-11)  # Many ties for f16.
    # fma(a, b, -(a * b)) is the product's rounding error, which f32 holds exactly; unfused, it is 0.
    c = -(a * b)
    error = (a.astype(np.float64) * b + c).astype(np.float32)
    options: tuple[str, ...] = (EXACT_DIVIDE,)
    try:
        program = build(device.context, read_source(SOURCE), options)
    except BuildError:
        options = ()
        program = build(device.context, read_source(SOURCE), options)
    inputs = device.allocate(3 * a.nbytes, np.stack([a, b, c]))

    blank = np.full((_RESULTS, _COUNT), np.nan, np.float32)
    results = _run(device, find_entry(program, "probe"), [inputs], blank, (_COUNT,))
    doubled = _run(device, find_entry(program, "wide_vectors"), [inputs], blank[0], (_COUNT // 16,))
    if np.isnan(results).any():
        raise DeviceError("it ran but did not write its results")
    if not np.array_equal(doubled, 2 * a):
        raise DeviceError("vload16 gives wrong values")
    written, separate, fused, quotient, root, tiny, half, tiny_half = results
    measured = (
        not separate.any(),
        np.array_equal(fused, error),
        np.array_equal(quotient, a / b),
        np.array_equal(root, np.sqrt(a)),
        np.array_equal(tiny, a * np.float32(2**-70) * (b * np.float32(2**-70))),
        np.array_equal(half, a.astype(np.float16))
        and np.array_equal(tiny_half, (a / 2**20).astype(np.float16)),
    )
    facts = {"contracts a*b+c as written": bool(written.any()), **dict(zip(NEEDED, measured, strict=True))}
    return options, facts


def sees_guards(identity: Identity) -> bool:
    device, guard = _connect(identity), _GUARD_BYTES // 4
    planted = np.zeros(guard + 16 + guard, np.int32)
    whole, inner = device.guarded(planted, _GUARD_BYTES)
    device.launch(_trait_kernel(device, "overrun"), [inner, np.int32(-1), np.int32(16)], (1,), None)
    planted[[guard - 1, guard + 16]] = 1
    return np.array_equal(device.read(whole).view(np.int32), planted)


def non_uniform_groups(identity: Identity) -> bool:
    device = _connect(identity)
    for standard in ("CL2.0", "CL3.0"):
        try:
            kernel = _trait_kernel(device, "group_sizes", f"-cl-std={standard}")
            sizes = _run(device, kernel, [], np.zeros(8, np.int32), (6,), (4,))
        except (BuildError, LaunchError):
            continue
        if sizes.tolist() == [4, 4, 4, 4, 2, 2, 0, 0]:
            return True
    return False


def linear_sub_groups(identity: Identity) -> bool:
    device = _connect(identity)
    if "sub_groups" not in device.description.features:
        return True
    kernel = _trait_kernel(device, "sub_group_places", "-DSUB_GROUPS")
    for group in ((1, 16, 1), (4, 4, 1), (2, 8, 2)):
        linear = np.arange(np.prod(group), dtype=np.int32)
        if not np.array_equal(_run(device, kernel, [], np.full_like(linear, -1), group, group), linear):
            return False
    return True


def partial_sub_groups(identity: Identity) -> bool:
    device = _connect(identity)
    if "sub_groups" not in device.description.features:
        return True
    kernel = _trait_kernel(device, "sub_group_counts", "-DSUB_GROUPS")
    sizes = _run(device, kernel, [], np.zeros(24, np.int32), (24,), (24,))
    return np.array_equal(sizes, [16] * 16 + [8] * 8)


def unlisted_local_memory(identity: Identity) -> bool:
    if "NVIDIA" not in identity.platform:
        return False
    device, words = _connect(identity), np.arange(LARGE_LOCAL_BYTES // 4, dtype=np.int32)
    try:
        kernel = _trait_kernel(device, "reverse_in_local", f"-DLOCAL_WORDS={words.size}")
        return np.array_equal(_run(device, kernel, [], words, (128,), (128,)), words[::-1])
    except (BuildError, LaunchError):
        return False


def hopper_tensor_cores(identity: Identity) -> bool:
    if "NVIDIA" not in identity.platform:
        return False
    device = _connect(identity)
    try:
        program = build(device.context, read_source(CORES_SOURCE), ("-DHAS_TENSOR_CORES=1",))
    except BuildError:
        return False  # An older GPU lacks the instruction.
    return steps_agree(device, find_entry(program, "by_instruction"), find_entry(program, "by_rule"))


def steps_agree(device: Connection, first: Any, second: Any) -> bool:
    for dtype in (F16, BF16):
        operands = step_operands(dtype)
        one, other = (run_steps(device, kernel, dtype, *operands) for kernel in (first, second))
        if not np.all((one.view(np.uint32) == other.view(np.uint32)) | np.isnan(one) & np.isnan(other)):
            return False
    return True


def step_operands(dtype: DataType) -> tuple[Array, Array]:
    """For each warp, the bits of 16 rows and 8 columns of factors, and 16 x 8 sums to start from.

    Each warp's exponents lie in a band of their own, from the subnormals to the infinities.
    """
    random, one = np.random.default_rng(0), int(dtype.bits_of(1))
    unit = int(dtype.bits_of(2)) - one
    middle, reach = random.integers(0, 0x8000, (_WARPS, 1, 1)), unit << random.integers(0, 4, (_WARPS, 1, 1))
    sizes = np.clip(middle + random.integers(-reach, reach, (_WARPS, 24, 16)), 0, 0x8000 - unit + 1)
    factors = (sizes | random.integers(0, 2, sizes.shape) << 15).astype(np.uint16)
    shape = (_WARPS, 16, 8)
    fields = np.clip(127 + 2 * (middle - one) // unit + random.integers(-30, 10, shape), 0, 255)
    starts = (fields << 23 | random.integers(0, 2**32, shape) & 0x807FFFFF) * (random.random(shape) < 0.6)
    return factors, starts.astype(np.uint32).view(np.float32)


def run_steps(device: Connection, kernel: Any, dtype: DataType, factors: Array, starts: Array) -> Array:
    inputs = [*(device.allocate(each.nbytes, each) for each in (factors, starts)), np.int32(dtype is BF16)]
    return _run(device, kernel, inputs, np.ones_like(starts), (32 * len(starts),), (32,))


TRAITS = (
    sees_guards,
    non_uniform_groups,
    linear_sub_groups,
    partial_sub_groups,
    hopper_tensor_cores,
    unlisted_local_memory,
)
"""Each measures the field of `Traits` that has its name."""


def _trait_kernel(device: Connection, entry: str, *options: str) -> Any:
    return find_entry(build(device.context, read_source(TRAITS_SOURCE), options), entry)


def _run(
    device: Connection,
    kernel: Any,
    inputs: list[Any],
    blank: Array,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...] | None = None,
) -> Array:
    output = device.allocate(blank.nbytes, blank)
    device.launch(kernel, [*inputs, output], global_size, local_size, non_uniform=True)
    return device.read(output).view(blank.dtype).reshape(blank.shape)


@functools.cache
def _connect(identity: Identity) -> Connection:
    # What a probe that was killed left in PoCL's cache must not fail the next one.
    os.environ["POCL_KERNEL_CACHE"] = "0"
    device = Connection(identity)
    if sys.platform == "linux":
        threading.Thread(target=_watch_memory, daemon=True).start()
    return device


def _watch_memory() -> None:
    """End a compiler that runs away. A limit on the address space would stop sound GPU drivers too."""
    limit = _resident_bytes() + _MOST_GROWTH_BYTES
    while _resident_bytes() < limit:
        time.sleep(0.05)
    os.write(2, f"\nit was stopped after taking {_MOST_GROWTH_BYTES // 2**20} MiB of memory\n".encode())
    os._exit(1)


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
