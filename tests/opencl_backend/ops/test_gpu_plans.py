"""What only a GPU's launches do, run on any device: exchanges between groups, and reads beside gaps."""

import dataclasses

import numpy as np
import pytest

import clref
from clref import Layout, run_case
from clref.conformance.executors.built_in import built_in_case
from clref.conformance.executors.emulated_device import open_backend_device
from clref.layouts.ops.elementwise import Activation
from clref.layouts.ops.reductions import Mvn, Softmax
from clref.layouts.ops.reorder import Reorder
from clref.layouts.problem import Problem
from clref.opencl_backend.execution import Build
from clref.opencl_backend.runtime.programs import read_source
from clref.opencl_backend.selection.registry import find_kernel
from clref.opencl_backend.selection.selector import Preferences, select

LONG_ROWS = {
    "softmax": (Softmax(), "f32:bfyx:3x3x100x101", "softmax_registers"),
    "softmax of rows side by side": (
        Softmax(axes="yx"),
        "f16:byxf:1x11x61x63:x=1",
        "softmax_registers",
    ),
    "mvn": (Mvn(across_channels=True), "f16:bfyx:2x4x100x101", "mvn_tree"),
    "mvn beside spare lanes": (Mvn(), "f32:b_fs_yx_fsv16:1x17x61x63:y=1", "mvn_tree"),
    "mvn with one fold": (Mvn(axes="all", normalize_variance=False), "f32:bfyx:1x3x100x101", "mvn_tree"),
}


def gpu_choice(op, layout, kernel, device=None, compute_units=24, output=None):
    layout = Layout.parse(layout)
    description = dataclasses.replace(
        open_backend_device(device).description, is_gpu=True, compute_units=compute_units
    )
    return select(
        Problem(op, {"input": layout}, Layout.parse(output) if output else layout),
        description,
        Preferences(kernel),
    )


def outcome(choice, device=None, specialised=False, special=None):
    layout = choice.problem.input
    values = np.random.default_rng(0).normal(5, 3, layout.shape).astype(layout.dtype.numpy)
    if special is not None:
        values.flat[-1] = special
    case = built_in_case(choice.problem, {"input": values}, build=Build(specialised))
    return run_case(case, device, choice)


def with_launches(choice, launches):
    return choice._replace(dispatches=tuple(launches))


def without_patience(choice):
    """No group waits, so on any device some give up."""
    launches = [
        dataclasses.replace(each, params={**each.params, "PATIENCE": 1}) for each in choice.dispatches
    ]
    return with_launches(choice, launches)


@pytest.mark.parametrize("work", LONG_ROWS)
@pytest.mark.parametrize("change", [lambda choice: choice, without_patience], ids=["waiting", "giving up"])
def test_groups_that_share_a_row_give_the_references_bits(work, change):
    choice = gpu_choice(*LONG_ROWS[work])
    assert choice.dispatches[0].entry == "clear_posts"
    report = outcome(change(choice))
    assert report.passed, report


@pytest.mark.slow
@pytest.mark.parametrize("work", ["softmax of rows side by side", "mvn beside spare lanes"])
def test_the_bits_do_not_depend_on_which_group_comes_first(work):
    choice = without_patience(gpu_choice(*LONG_ROWS[work]))
    assert all(outcome(choice).passed for _ in range(200))


@pytest.mark.slow
@pytest.mark.parametrize("work", ["softmax", "mvn"])
def test_specialised_builds_share_rows_too(work):
    report = outcome(gpu_choice(*LONG_ROWS[work]), specialised=True)
    assert report.passed, report


@pytest.mark.parametrize(
    ("op", "kernel"), [(Softmax(), "softmax_registers"), (Mvn(across_channels=True), "mvn_tree")]
)
def test_a_nan_with_every_bit_set_is_not_taken_for_a_missing_part(op, kernel):
    nan = np.uint32(0xFFFFFFFF).view(np.float32)
    report = outcome(gpu_choice(op, "f32:bfyx:2x3x100x101", kernel), special=nan)
    assert report.passed, report


@pytest.mark.parametrize(
    ("op", "kernel"), [(Softmax(), "softmax_registers"), (Mvn(across_channels=True), "mvn_tree")]
)
def test_a_row_with_more_groups_than_run_at_once_needs_every_repeat(op, kernel):
    # Over 1,000 groups of 256 items, which is more than an H100 holds at once.
    choice = without_patience(gpu_choice(op, "f16:bfyx:1x1300x64x128", kernel, compute_units=1000))
    assert outcome(choice, specialised=True).passed
    assert not outcome(with_launches(choice, choice.dispatches[:-1]), specialised=True).passed


def test_a_row_with_too_many_groups_is_read_again_instead():
    choice = gpu_choice(Softmax(), "f32:bfyx:1x512x56x56", "softmax_registers")
    assert [each.params["PASS"] for each in choice.dispatches] == [0, 1, 2]


@pytest.mark.parametrize("work", ["softmax", "mvn"])
@pytest.mark.slow
def test_the_emulator_finds_no_race_between_the_groups(work):
    report = outcome(without_patience(gpu_choice(*LONG_ROWS[work], "emulator")), "emulator")
    assert report.passed, report


@pytest.mark.parametrize(
    "layout",
    [
        "f32:bfyx:21x2x23x19:y=1,x=1+2",
        "f16:byxf:5x21x5x3:f=0+3",
        "f32:bfyx:300x1x2x75:x=1+0",
        "bf16:bfyx:3x2x2x8:x=1",
    ],
)
@pytest.mark.parametrize(
    ("op", "kernel"),
    [
        (Softmax(axes="b"), "softmax_registers"),
        (Softmax(axes="x"), "softmax_registers"),
        (Activation("tanh"), "activation_vectors"),
    ],
)
@pytest.mark.parametrize("device", [None, pytest.param("emulator", marks=pytest.mark.slow)])
def test_reading_beside_a_gap_changes_nothing(op, kernel, layout, device):
    choice = gpu_choice(op, layout, kernel, device)
    (launch,) = choice.dispatches
    assert {**launch.params, **launch.defines}["HAS_GAPS"]
    report = outcome(choice, device)
    assert report.passed, report


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [
        ("softmax_registers", ("for (index_t each = me->member;", "for (index_t each = me->member + 1;")),
        ("mvn_tree", ("chunk < CHUNKS ?", "chunk < CHUNKS - 1 ?")),
        ("reduce_tree", ("chunk < CHUNKS ?", "chunk < CHUNKS - 1 ?")),
    ],
)
@pytest.mark.slow
def test_check_draws_rows_that_groups_share(kernel, fault, register, tmp_path):
    sound = find_kernel(kernel)
    text = read_source(sound.path)
    assert fault[0] in text
    path = tmp_path / "planted.cl"
    path.write_text(text.replace(*fault).replace(f"void {kernel}(", "void planted("))
    register(type("Planted", (type(sound),), {"name": "planted", "source": path}))
    assert clref.check(kernels=["planted"], examples=0, save_to=tmp_path).verdict == "fail"


@pytest.mark.slow
def test_no_end_is_read_past_a_line_that_stops_inside_a_block_of_the_input():
    source, output = "f32:b_fs_yx_fsv16:5x21x2x3", "f32:byxf:5x21x2x3:f=0+1"
    choice = gpu_choice(Softmax(axes="b"), source, "softmax_registers", "emulator", output=output)
    report = outcome(choice, "emulator")
    assert report.passed, report


@pytest.mark.parametrize("features", [1, 5])
@pytest.mark.slow
def test_no_vector_is_read_past_an_input_that_is_shorter_than_a_block(features):
    source, output = (f"f32:{format}:1x{features}x1x1" for format in ("bfyx", "b_fs_yx_fsv4"))
    report = outcome(gpu_choice(Reorder(), source, "reorder_tiled", "emulator", output=output), "emulator")
    assert report.passed, report
