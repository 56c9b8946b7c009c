"""Every kernel in the build that large tensors get: shapes compiled in, and indices of 32 bits."""

import re

import pytest
from hypothesis import Phase, given, settings

from clref import run_case, strategies
from clref.opencl_backend.runtime.description import HOPPER_CORES
from clref.opencl_backend.selection.registry import KERNELS_BY_NAME

# Only an H100 runs the others; test_tensor_cores.py has them.
PORTABLE = [name for name, kernel in KERNELS_BY_NAME.items() if HOPPER_CORES not in kernel.key.needs]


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


@pytest.mark.slow
@pytest.mark.parametrize("kernel", PORTABLE)
def test_specialised_with_32_bit_indices(kernel):
    for case in telling_cases(kernel):
        assert case.build.specialised
        report = run_case(case)
        assert report.passed, report
        defined = dict(
            re.findall(r"^#define (CLREF_SPECIALISED|INDEX_BITS) (\d+)$", report.source, re.MULTILINE)
        )
        assert defined == {"CLREF_SPECIALISED": "1", "INDEX_BITS": "32"}
