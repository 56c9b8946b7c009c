"""The tuned kernels at sizes that `clref check` does not draw."""

import numpy as np
import pytest

from clref import Layout, OpenCL, run_case
from clref.conformance.executors.built_in import built_in_case
from clref.layouts.ops import find_op
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection.selector import select

WORK = {
    "activation_vectors": ("activation", 1, {"function": "tanh"}),
    "eltwise_vectors": ("eltwise", 2, {"mode": "prod"}),
    "pooling_rows": ("pooling", 1, {"mode": "average", "size": 3, "stride": 2, "input_offset": -1}),
    "softmax_registers": ("softmax", 1, {"axes": "f"}),
}


def problem_of(layout, name, count, params):
    op, layout = find_op(name).from_params(params), Layout.parse(layout)
    inputs = dict.fromkeys(op.role_names(count)[:count], layout)
    return Problem(op, inputs, layout.replace(shape=op.output_shape(inputs)))


def run(problem, **options):
    random = np.random.default_rng(0)
    arrays = {
        role: random.normal(0, 3, each.shape).astype(each.dtype.numpy)
        for role, each in problem.inputs.items()
    }
    report = run_case(built_in_case(problem, arrays, **options))
    assert report.passed, report
    return report


@pytest.mark.parametrize("kernel", WORK)
@pytest.mark.parametrize("format", ["bfyx", "b_fs_yx_fsv16"])
@pytest.mark.parametrize("shape", ["64x256x56x56", "3x90x55x55:y=1,x=1+2"])
def test_a_gpu_gets_the_tuned_kernel_for_large_tensors(kernel, format, shape):
    assert (
        select(problem_of(f"f32:{format}:{shape}", *WORK[kernel]), DeviceDescription()).kernel.name == kernel
    )


@pytest.mark.parametrize("kernel", WORK)
@pytest.mark.parametrize("layout", ["f32:bfyx:2x21x23x19:y=1,x=1+2", "f16:b_fs_yx_fsv16:2x21x23x19:x=1"])
def test_specialised_builds_serve_odd_shapes_and_padding(kernel, layout):
    assert run(problem_of(layout, *WORK[kernel]), build=Build(specialised=True)).case.kernel == kernel


@pytest.mark.parametrize(
    ("layout", "axes"),
    [
        ("f32:b_fs_yx_fsv16:2x37x31x33:y=1", "fyx"),
        ("f16:bfyx:3x4001x1x5", "f"),
        ("f32:bfyx:1x3x200x201", "all"),
    ],
)
def test_softmax_cuts_long_rows_into_chunks(layout, axes):
    problem = problem_of(layout, "softmax", 1, {"axes": axes})
    entries = [each.entry for each in select(problem, OpenCL().device.description).dispatches]
    assert len(entries) - entries.count("clear_posts") == 3
    run(problem)


def test_softmax_gives_no_work_to_the_spare_lanes_beside_a_single_feature():
    problem = problem_of("f16:b_fs_yx_fsv16:64x1x60x60", "softmax", 1, {"axes": "yx"})
    params = select(problem, DeviceDescription()).dispatches[-1].params
    assert (params["TILE_COUNT"], params["TERM_COUNT"]) == (64, 3600)
