"""Measure what a device's arithmetic really does, since the flags that it reports can be wrong."""

from typing import Any

import numpy as np

from clref.layouts.dtypes import Array
from clref.layouts.errors import BuildError, DeviceError
from clref.opencl_backend.runtime.loader import all_devices, opencl
from clref.opencl_backend.runtime.programs import KERNELS, build, find_entry, read_source

SOURCE = KERNELS / "probe.cl"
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


def probe(identity: tuple[Any, ...]) -> dict[str, Any]:
    """The build options to use, and the facts found with them. A broken runtime may abort in here."""
    cl = opencl()
    random = np.random.default_rng(0)
    a, b = random.uniform(0.5, 2, (2, _COUNT)).astype(np.float32)
    a[:512] = a[:512].astype(np.float16).astype(np.float32) + np.float32(2**-11)  # Many ties for f16.
    # fma(a, b, -(a * b)) is the product's rounding error, which f32 holds exactly; unfused, it is 0.
    c = -(a * b)
    error = (a.astype(np.float64) * b + c).astype(np.float32)
    try:
        context = cl.Context([all_devices()[identity]])
        options: tuple[str, ...] = (EXACT_DIVIDE,)
        try:
            program = build(context, read_source(SOURCE), options)
        except BuildError:
            options = ()
            program = build(context, read_source(SOURCE), options)
        written, separate, fused, quotient, root, tiny, half, tiny_half = _run(
            context, program, np.stack([a, b, c])
        )
    except (cl.Error, BuildError) as failure:
        raise DeviceError(str(failure).splitlines()[0]) from None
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
    return {"options": options, "facts": facts}


def _run(context: Any, program: Any, operands: Array) -> Array:
    cl, results = opencl(), np.full((_RESULTS, _COUNT), np.nan, np.float32)
    queue, kernel = cl.CommandQueue(context), find_entry(program, "probe")
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(context, flags, hostbuf=array) for array in (operands, results)]
    for index, buffer in enumerate(buffers):
        kernel.set_arg(index, buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, (_COUNT,), None)
    cl.enqueue_copy(queue, results, buffers[1])
    if np.isnan(results).any():
        raise DeviceError("a test kernel ran but did not write its results")
    return results
