"""Every kernel in the build that large tensors get: with its shapes compiled in."""

import dataclasses
import re

import pytest
from hypothesis import Phase, given, settings

from clref import run_case, strategies
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import HOPPER_CORES
from clref.opencl_backend.selection.registry import KERNELS_BY_NAME

# Only an H100 runs the others; test_tensor_cores.py has them.
PORTABLE = [name for name, kernel in KERNELS_BY_NAME.items() if HOPPER_CORES not in kernel.key.needs]
# Each of these stands for a family of kernels that share their headers.
QUICK = ("reorder_general", "reorder_blocks", "convolution_general", "gemm_tiled", "reduce_general")


def layouts(case):
    return list(case.problem.layouts.values())


# Each case is a build, so of many that are drawn, only the best by each of these measures runs.
MEASURES = (
    lambda case: case.problem.output.count,
    lambda case: sum(sum(each.lower) for each in layouts(case)),
    lambda case: sum(not each.format.is_plain for each in layouts(case)),
    lambda case: sum(each.dtype.name != "f32" for each in layouts(case)),
)


def telling_cases(kernel):
    drawn = {}

    @settings(max_examples=40, phases=[Phase.generate])
    @given(strategies.cases(kernel=kernel, specialised=True))
    def collect(case):
        drawn[str(case.problem)] = case

    collect()
    for measure in MEASURES:
        best = max(drawn, key=lambda name: (measure(drawn[name]), drawn[name].problem.output.count))
        yield drawn.pop(best)


def assert_passes_specialised(case, index_bits):
    report = run_case(case)
    assert report.passed, report
    defined = re.findall(r"^#define (CLREF_SPECIALISED|INDEX_BITS) (\d+)$", report.source, re.MULTILINE)
    assert dict(defined) == {"CLREF_SPECIALISED": "1", "INDEX_BITS": str(index_bits)}


@pytest.mark.slow
@pytest.mark.parametrize("kernel", PORTABLE)
def test_specialised_with_32_bit_indices(kernel):
    for case in telling_cases(kernel):
        assert_passes_specialised(case, 32)


@pytest.mark.parametrize(
    "kernel", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in PORTABLE]
)
def test_specialised_with_64_bit_indices(kernel):
    case, wide = next(telling_cases(kernel)), Build(specialised=True, wide_indices=True)
    assert_passes_specialised(dataclasses.replace(case, program=case.program._replace(build=wide)), 64)
