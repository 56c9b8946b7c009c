"""The kernels that only a GPU chooses, forced on any device, at sizes that `clref check` does not draw."""

import numpy as np
import pytest

from clref import Layout, OpenCL, run_case
from clref.conformance.executors.built_in import built_in_case
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.reductions import REDUCE_MODES, Mvn, Reduce
from clref.layouts.ops.remapping import Border, Concatenation, Crop, Permute
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.selection.selector import Preferences, select

OPS = {
    "reduce_tree": Reduce("sum", axes="yx"),
    "mvn_tree": Mvn(),
    "permute_tiled": Permute("byxf"),
    "crop_tiled": Crop({"f": 16, "x": 1}),
    "crop_vectors": Crop({"f": 3, "x": 1}),
    "concatenation_tiled": Concatenation("y"),
    "concatenation_vectors": Concatenation("f"),
    "border_vectors": Border({"y": 1, "x": 2}, {"x": 1}, "mirror"),
}


def problem_of(op, layout):
    layout = Layout.parse(layout)
    inputs = dict.fromkeys(op.roles, layout)
    return Problem(op, inputs, layout.replace(shape=op.output_shape(inputs)))


def depthwise(layout):
    source = Layout.parse(layout)
    weights = Layout(source.dtype, "oiyx", (source.extent("f"), 1, 3, 3))
    op = Convolution(groups=source.extent("f"), input_offset=(-1, -1))
    return Problem(op, {"input": source, "weights": weights}, source)


def compressed(dtype, codes, zero_point, accumulation="any", outputs=19, terms=1280):
    inputs = {
        "input": Layout(dtype, "bfyx", (2, terms, 1, 1)),
        "weights": Layout(codes, "oiyx", (outputs, terms, 1, 1)),
        "weights_scale": Layout("f16", "bfyx", (outputs, terms // 128, 1, 1)),
        "weights_zero_point": Layout(zero_point, "bfyx", (outputs, terms // 128, 1, 1)),
    }
    return Problem.of(FullyConnected(accumulation=accumulation), inputs)


def run(problem, kernel, specialised=False, mean=0, deviation=3):
    random, arrays = np.random.default_rng(0), {}
    for role, each in problem.inputs.items():
        if each.dtype.is_float:
            arrays[role] = random.normal(mean, deviation, each.shape).astype(each.dtype.numpy)
        else:
            arrays[role] = random.integers(0, 2**each.dtype.size_bits, each.shape).astype(each.dtype.numpy)
    report = run_case(built_in_case(problem, arrays, kernel=kernel, build=Build(specialised)))
    assert report.passed, report


def launches(problem, kernel):
    """Those of the kernel itself, without the one that clears a GPU's scratch buffer."""
    dispatches = select(problem, OpenCL().device.description, Preferences(kernel)).dispatches
    return sum(each.entry is None for each in dispatches)


def chosen(problem, is_gpu=True):
    return select(problem, DeviceDescription(is_gpu=is_gpu)).kernel.name


@pytest.mark.parametrize("kernel", OPS)
def test_only_a_gpu_gets_the_tuned_kernel(kernel):
    dtype = "i8" if kernel == "concatenation_tiled" else "f32"
    problem = problem_of(OPS[kernel], f"{dtype}:b_fs_yx_fsv16:8x90x55x55:y=1,x=1+2")
    assert chosen(problem) == kernel
    assert chosen(problem, is_gpu=False) == f"{problem.op.name}_general"


def test_a_gpu_gets_the_tuned_kernels_of_the_ops_with_weights():
    assert chosen(depthwise("f32:bfyx:32x256x56x56")) == "convolution_depthwise"
    assert chosen(compressed("f16", "u4", "u4", outputs=4096)) == "fully_connected_compressed_slices"


@pytest.mark.parametrize("kernel", OPS)
@pytest.mark.slow
def test_specialised_builds_serve_odd_shapes_and_padding(kernel):
    run(problem_of(OPS[kernel], "f16:b_fs_yx_fsv16:2x21x23x19:x=1"), kernel, specialised=True)


@pytest.mark.slow
def test_specialised_builds_of_the_ops_with_weights():
    run(depthwise("f16:b_fs_yx_fsv16:2x21x23x19:x=1"), "convolution_depthwise", specialised=True)
    run(compressed("f16", "u4", "u4"), "fully_connected_compressed_slices", specialised=True)


@pytest.mark.parametrize("mode", REDUCE_MODES)
@pytest.mark.parametrize(
    ("layout", "axes"), [("f32:bfyx:1x3x200x201", "all"), ("f32:b_fs_yx_fsv16:1x17x90x101:y=1", "yx")]
)
def test_reduce_keeps_its_order_across_chunks(mode, layout, axes):
    problem = problem_of(Reduce(mode, axes=axes), layout)
    assert launches(problem, "reduce_tree") > 1
    # Near 1, so that a product stays finite.
    run(problem, "reduce_tree", mean=1, deviation=0.01)


@pytest.mark.parametrize("normalize_variance", [False, True])
@pytest.mark.parametrize(
    ("layout", "axes"), [("f16:bfyx:2x4x100x101", "fyx"), ("f32:b_fs_yx_fsv16:1x17x90x101:y=1", "yx")]
)
def test_mvn_keeps_its_order_across_chunks(normalize_variance, layout, axes):
    problem = problem_of(Mvn(axes=axes, normalize_variance=normalize_variance), layout)
    assert launches(problem, "mvn_tree") == 2 + normalize_variance
    run(problem, "mvn_tree", mean=5)


@pytest.mark.parametrize("accumulation", ["any", "fma_chain"])
@pytest.mark.parametrize(
    "types", [("f16", "u4", "u4"), ("f32", "i4", "f32"), ("bf16", "u8", "i8"), ("f32", "i8", "u8")]
)
def test_compressed_weights_are_read_as_whole_vectors(types, accumulation):
    run(compressed(*types, accumulation), "fully_connected_compressed_slices")


def test_a_chain_of_compressed_weights_crosses_groups():
    run(compressed("f16", "u4", "u4", outputs=3, terms=128 * 71), "fully_connected_compressed_slices")
