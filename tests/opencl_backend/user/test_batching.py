import numpy as np
import pytest

from clref import Layout
from clref.layouts.launch.program import Argument, KernelProgram, Launch
from clref.layouts.launch.source import KernelSource
from clref.opencl_backend.runtime.device import open_device
from clref.opencl_backend.user import batching, launching
from clref.opencl_backend.user.launching import prepare, run_on

STATEFUL = """
#ifndef GUARD
#define GUARD
#define BASE (N * 100)
#endif
#if N == 2
#define EXTRA 1000
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
#define MAKE(name) static int name##_made(void) { return N; }
MAKE(pasted)
typedef struct pair { int first, second; } pair_t;
enum { TEN = 10 * N };
__constant pair_t TABLE[] = {{BASE, EXTRA}};
__kernel void k(__global int *out) { *out = TABLE[0].first + TABLE[0].second + TEN + pasted_made() + STEP; }
#undef STEP
#define STEP 7
"""


def test_each_shape_of_a_batch_means_what_it_means_alone(monkeypatch):
    device, source = open_device("pocl"), KernelSource(STATEFUL, ("-DSTEP=0",))
    launch = Launch("k", (Argument("tensor", "output"),), (1,), None)
    programs = tuple(KernelProgram(source, f"#define N {n}\n", (launch,)) for n in (1, 2, 3))
    assert all(prepare(device.identity, programs, index).is_batched for index in range(3))
    monkeypatch.delattr(launching, "build_programs")  # A run must use what was prepared.
    buffers = {"output": (Layout.parse("i32:bfyx:1x1x1x1"), 0, np.zeros(4, np.uint8))}
    results = [run_on(device.identity, each, {}, buffers)["output"].view("i4")[0] for each in programs]
    assert results == [111, 1222, 333]


@pytest.mark.parametrize(
    "text",
    [
        "int f(void) { return __COUNTER__; }",
        "float f(float x) { return x; }\n#pragma OPENCL FP_CONTRACT OFF\n",
        "#if N\n#pragma OPENCL FP_CONTRACT OFF\n#endif\n",
        "#pragma pack(1)\n",
        "#define HAS(x) defined(f)\nint f(void) { return 1; }\n#if HAS(1)\n#endif\n",
    ],
)
def test_a_source_that_could_tell_is_not_batched(text):
    kernel = KernelSource(text)
    assert not (
        batching.can_batch(kernel) and batching.batched(kernel, [""], batching.declared_names(kernel, "k"))
    )
