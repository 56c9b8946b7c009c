"""The backend against the reference, for every registered kernel."""

import numpy as np
import pytest
from hypothesis import given, settings

import clref
from clref import Layout, run_case, strategies
from clref.cli.select import read_problem
from clref.conformance.executors.built_in import built_in_case
from clref.conformance.generation.ops import BUILDERS
from clref.conformance.generation.values import ValueKind, random_values
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import DTYPES
from clref.layouts.ops import OPS
from clref.opencl_backend.runtime.description import HOPPER_CORES
from clref.opencl_backend.selection.registry import KERNELS_BY_NAME
from clref.reference.ops import FUNCTIONS

# Only an H100 runs the others; test_tensor_cores.py has them.
PORTABLE = [name for name, kernel in KERNELS_BY_NAME.items() if HOPPER_CORES not in kernel.key.needs]


def test_every_op_is_in_every_layer():
    assert OPS.keys() == FUNCTIONS.keys() == BUILDERS.keys() == {each.op for each in KERNELS_BY_NAME.values()}


PLAN_FEATURES = {
    *("in-place-concatenation", "in-place-crop", "stored-padding", "producer-padding"),
    *("inserted-reorder", "reordered-constant", "reused-buffer"),
}


@pytest.mark.parametrize(
    ("examples", "least_cases", "least_plans"),
    [
        pytest.param(0, 12, 3, id="edge cases"),
        pytest.param(None, 50, 10, id="default", marks=pytest.mark.slow),
    ],
)
def test_a_check_runs_every_kernel_format_type_and_kind_of_plan(examples, least_cases, least_plans, tmp_path):
    summary = clref.check(examples=examples, save_to=tmp_path)
    coverage = summary.total.coverage
    assert summary.verdict == "pass", "\n".join(map(str, [*summary.total.failures, summary.total.skips]))
    assert {tally.name for tally in summary.tallies if tally.passed >= least_cases} >= set(PORTABLE)
    assert coverage["format"].keys() >= FORMATS.keys()
    assert coverage["dtype"].keys() == DTYPES.keys()
    assert {name for name, count in coverage["network plan"].items() if count >= least_plans} == PLAN_FEATURES


@settings(max_examples=150)
@given(strategies.cases("reorder"))
def test_reorder_under_plain_pytest(case):
    report = run_case(case)
    assert report.passed, report


LARGER = [
    *(
        (kernel, [source], target, {})
        for kernel in ("reorder_tiled", "reorder_blocks")
        for source, target in [
            ("f32:bfyx:3x70x21x23", "f32:byxf:3x70x21x23:y=1"),
            ("i8:b_fs_yx_fsv16:2x40x32x32", "i8:bfyx:2x40x32x32"),
            ("f16:bfyx:19x33x12x24:x=8", "f16:bs_fs_yx_bsv16_fsv16:19x33x12x24"),
            ("u8:b_fs_yx_fsv16:2x49x30x30", "u8:b_fs_yx_fsv32:2x49x30x30:f=32+3"),
            ("i32:yxfb:24x20x9x10", "i32:bfyx:24x20x9x10"),
        ]
    ),
    ("reorder_tiled", ["f32:bfyx:2x70x20x20"], "bin:b_fs_yx_32fp:2x70x20x20:y=1", {}),
    ("fully_connected_slices", ["f32:byxf:2x130x3x3", "f32:oiyx:37x1170x1x1"], None, {}),
    ("fully_connected_tiled", ["f32:bfyx:1x700x1x1", "f32:oiyx:530x700x1x1"], None, {}),
    ("fully_connected_tiled", ["f16:byxf:7x30x3x3", "f16:oiyx:140x30x3x3"], None, {}),
    ("fully_connected_tiled", ["f32:yxfb:150x200x1x1", "f32:io:68x200"], None, {}),
    (
        "convolution_tiled",
        ["f32:bfyx:2x20x13x14", "f32:oiyx:140x10x3x3"],
        None,
        {"groups": 2, "input_offset": -1},
    ),
    ("convolution_tiled", ["f16:bfyx:1x3x31x31", "f16:oiyx:9x3x11x11"], None, {"stride": 4}),
    ("gemm_tiled", ["f32:bfyx:2x1x140x70", "f32:bfyx:1x2x70x132"], None, {}),
    (
        "gemm_tiled",
        ["f16:bfyx:1x1x300x9", "f32:byxf:1x1x67x300"],
        None,
        {"transpose_input0": True, "transpose_input1": True},
    ),
    ("gemm_tiled", ["f32:bfyx:8x4x130x19", "f32:bfyx:1x1x19x136"], None, {}),
    ("convolution_fsv16", ["f32:b_fs_yx_fsv16:1x40x6x9", "f32:oiyx:20x40x3x3"], None, {}),
    ("lrn_registers", ["f32:byxf:1x9x19x21"], None, {"size": 11, "norm_region": "within_channel"}),
]


@pytest.mark.parametrize(("kernel", "inputs", "output", "params"), LARGER)
def test_tuned_kernels_over_several_tiles(kernel, inputs, output, params):
    problem = read_problem(KERNELS_BY_NAME[kernel].op, inputs, output, params)
    random = np.random.default_rng(0)
    arrays = {
        role: random_values(random, each.dtype, each.shape, ValueKind.ORDINARY)
        for role, each in problem.inputs.items()
    }
    report = run_case(built_in_case(problem, arrays, kernel=kernel))
    assert report.passed, report


def test_every_f16_value_and_every_tie_converts_alike():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520]))
    floats = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    for values, target in ((halves, "f32"), (floats, "f16")):
        layout = Layout(values.dtype, "bfyx", (1, 1, 1, values.size))
        problem = read_problem("reorder", [str(layout)], str(layout.replace(dtype=target)), {})
        report = run_case(
            built_in_case(problem, {"input": values.reshape(layout.shape)}, kernel="reorder_general")
        )
        assert report.passed, report
