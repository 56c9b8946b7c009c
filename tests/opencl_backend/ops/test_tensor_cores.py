"""The tensor-core kernels over several tiles, where the device has the cores, and their twins anywhere."""

import contextlib
import dataclasses
import runpy
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import clref
from clref import Layout, OpenCL, run_case
from clref.cli.select import read_problem
from clref.conformance.executors.built_in import built_in_case
from clref.layouts.catalog import FORMATS
from clref.layouts.dtypes import BF16, F16
from clref.opencl_backend.execution import Build
from clref.opencl_backend.ops.products import aligned_run
from clref.opencl_backend.runtime import probe
from clref.opencl_backend.runtime.description import HOPPER_CORES, DeviceDescription, Traits
from clref.opencl_backend.runtime.programs import read_source
from clref.opencl_backend.selection.selector import NoKernelError, Preferences, select
from clref.reference.tensor_cores import hopper_step

H100 = DeviceDescription(compute_units=132).with_traits(Traits(hopper_tensor_cores=True))
MARGIN = {"input_offset": -1}
# With few and many compute units, these reach each tiling, each way to read and to store, and split sums.
WORK = [
    ("fully_connected", ["f16:bfyx:1x600x1x1", "f16:oiyx:70x600x1x1"], None, {}),
    (
        "fully_connected",
        ["bf16:yxfb:24x130x1x1", "bf16:oiyx:72x130x1x1", "f32:bfyx:1x72x1x1"],
        "bf16:bfyx:24x72x1x1",
        {"activation": "relu"},
    ),
    ("fully_connected", ["f16:byxf:136x59x3x3", "f16:oiyx:130x531x1x1"], None, {}),
    ("convolution", ["f16:bfyx:2x24x10x14", "f16:oiyx:40x24x3x3"], None, MARGIN),
    ("convolution", ["bf16:b_fs_yx_fsv16:1x64x12x13:y=1", "bf16:oiyx:136x64x3x3"], None, MARGIN),
    ("convolution", ["f16:bfyx:3x40x8x9", "f16:oiyx:33x40x1x1"], None, {}),
    ("convolution", ["f16:bfyx:1x3x31x31:x=2", "f16:oiyx:9x3x7x7"], "f16:bfyx:1x9x13x13:x=1", {"stride": 2}),
    ("gemm", ["f16:bfyx:1x1x136x168", "f16:bfyx:1x1x168x144"], None, {}),
    (
        "gemm",
        ["bf16:bfyx:2x1x520x24", "bf16:bfyx:1x2x20x520", "f32:bfyx:1x1x1x20"],
        None,
        {"transpose_input0": True, "transpose_input1": True, "beta": 0.7},
    ),
    ("gemm", ["f16:bfyx:2x1x67x75", "f16:byxf:1x2x75x131"], None, {"alpha": 0.3}),
]


def kernels_here(op):
    has_cores = HOPPER_CORES in OpenCL().device.description.features
    return [f"{op}_hopper_twin", f"{op}_hopper"] if has_cores else [f"{op}_hopper_twin"]


def telling_values(random, layout):
    """Large values cancel often, so the bits that a step cuts from the small ones show in the result."""
    large = random.choice([-64, 64], layout.shape)
    return np.where(random.random(layout.shape) < 0.1, large, random.normal(0, 0.1, layout.shape)).astype(
        layout.dtype.numpy
    )


@pytest.mark.parametrize("units", [1, 132])
@pytest.mark.parametrize("specialised", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("op", "inputs", "output", "params"), WORK)
def test_several_tiles(op, inputs, output, params, specialised, units, monkeypatch):
    device = OpenCL().device
    monkeypatch.setattr(device, "description", dataclasses.replace(device.description, compute_units=units))
    problem, random = read_problem(op, inputs, output, params), np.random.default_rng(0)
    arrays = {role: telling_values(random, layout) for role, layout in problem.inputs.items()}
    for kernel in kernels_here(op):
        report = run_case(built_in_case(problem, arrays, kernel=kernel, build=Build(specialised)))
        assert report.passed, report


@pytest.mark.parametrize(("op", "inputs", "output", "params"), WORK)
def test_a_twin_has_the_same_record_and_launches(op, inputs, output, params):
    problem = read_problem(op, inputs, output, params)
    real, twin = (select(problem, H100, Preferences(f"{op}_hopper{end}")) for end in ("", "_twin"))
    assert real.arithmetic == twin.arithmetic
    assert [each.params for each in real.dispatches] == [each.params for each in twin.dispatches]


def test_tensor_cores_are_chosen_only_if_measured_and_allowed():
    inputs = ["f16:bfyx:1x1x512x512"] * 2
    free, strict = (
        read_problem("gemm", inputs, None, {"accumulation": each}) for each in ("any", "f32_fma_chain")
    )
    unproven = dataclasses.replace(H100, features=H100.features - {HOPPER_CORES})
    chosen = [select(*each).kernel.name for each in ((free, H100), (strict, H100), (free, unproven))]
    assert chosen == ["gemm_hopper", "gemm_tiled", "gemm_tiled"]
    with pytest.raises(NoKernelError, match=f"needs a device with {HOPPER_CORES}"):
        select(free, unproven, Preferences("gemm_hopper"))


@pytest.mark.parametrize(
    ("batch", "terms", "kernel"), [(1, 4096, "slices"), (1, 9216, "hopper"), (8, 4096, "hopper")]
)
def test_one_batch_item_gets_tensor_cores_only_with_large_weights(batch, terms, kernel):
    inputs = [f"f16:bfyx:{batch}x{terms}x1x1", f"f16:oiyx:4096x{terms}x1x1"]
    assert (
        select(read_problem("fully_connected", inputs, None, {}), H100).kernel.name
        == f"fully_connected_{kernel}"
    )


def test_check_names_what_it_leaves_out():
    summary = clref.check("gemm", examples=0, formats=["bfyx"], dtypes=["f32"])
    is_checked = "gemm_hopper" in [tally.name for tally in summary.tallies]
    assert is_checked == (len(kernels_here("gemm")) == 2)
    assert is_checked != any(note.startswith("not checked: gemm_hopper,") for note in summary.notes)
    named = clref.check(kernels=["gemm_hopper"], examples=0, formats=["bfyx"])
    assert named.verdict == ("pass" if is_checked else "inconclusive")


def by_rule(device, *change):
    source = read_source(probe.CORES_SOURCE)
    assert not change or change[0] in source
    return device.kernel(source.replace(*change) if change else source, "by_rule")


@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_the_probe_holds_a_device_to_the_rule_of_the_reference(dtype):
    device, (factors, starts) = OpenCL().device, probe.step_operands(dtype)
    actual = probe.run_steps(device, by_rule(device), dtype, factors, starts)
    with np.errstate(all="ignore"):
        values = factors.view(dtype.numpy).astype(np.float64)
        known = hopper_step(
            [(values[:, :16, None, k], values[:, None, 16:, k]) for k in range(16)], starts, dtype
        )
    assert np.array_equal(np.isnan(actual), np.isnan(known))
    assert actual[~np.isnan(known)].tobytes() == known[~np.isnan(known)].tobytes()


@pytest.mark.parametrize(
    "change", [("-133", "-134"), ("terms = select(cut, -cut,", "terms = select(cut & ~1, -(cut & ~1),")]
)
def test_the_probe_notices_another_rule(change):
    device = OpenCL().device
    assert probe.steps_agree(device, by_rule(device), by_rule(device))
    assert not probe.steps_agree(device, by_rule(device), by_rule(device, *change))


@pytest.mark.parametrize("axes", ["f", "x", "b", "fyx", "byx"])
def test_an_aligned_run_is_contiguous_and_aligned(axes):
    random, longest = np.random.default_rng(0), 1
    formats = [each for each in FORMATS.values() if each.axes == "bfyx" and not each.fixed and not each.image]
    for format in formats * 30:
        shape, (lower, upper) = (
            random.choice([1, 1, 2, 4, 6, 8, 16], 4),
            random.choice([0, 0, 0, 0, 2, 8], (2, 4)),
        )
        layout = Layout("f16", format, shape.tolist()).with_padding(lower.tolist(), upper.tolist())
        run, along = aligned_run(layout, axes), ["bfyx".index(axis) for axis in axes]
        runs = np.moveaxis(layout.offsets(), along, range(-len(along), 0)).reshape(-1, run)
        assert shape[along].prod() % run == 0 and np.array_equal(
            runs, runs[:, :1] // run * run + range(run)
        ), layout
        longest = max(longest, run)
    assert longest == 8


@pytest.mark.parametrize(("kernel", "passes"), [("gemm_hopper_twin", True), ("gemm_general", False)])
def test_the_example_tells_tensor_cores_from_an_fma_chain(kernel, passes, monkeypatch):
    def multiply(left, right):
        return OpenCL(force=kernel).gemm(left[None, None], right[None, None], accumulation="any")

    monkeypatch.setitem(sys.modules, "matmul", types.SimpleNamespace(multiply=multiply))
    example = runpy.run_path(Path(__file__).parents[3] / "examples" / "tensor_cores" / "test_matmul.py")
    for dtype in (F16, BF16):
        with contextlib.nullcontext() if passes else pytest.raises(AssertionError, match="elements wrong"):
            example["test_every_bit"](dtype.numpy, 65, 202, 37)
