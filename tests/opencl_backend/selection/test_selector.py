import json

import pytest

import clref
from clref import Error, Layout, SupportKey
from clref.cli.select import read_problem
from clref.layouts.dtypes import F32
from clref.opencl_backend.ops.convolution import ConvolutionBfyxPadded
from clref.opencl_backend.ops.fully_connected import FullyConnectedGeneral
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.programs import KERNELS
from clref.opencl_backend.selection.local_size import local_size
from clref.opencl_backend.selection.negotiation import negotiate_weights
from clref.opencl_backend.selection.selector import Preferences, consider, select

GPU = DeviceDescription()
BATCHED = read_problem("fully_connected", ["f32:bfyx:16x8x1x1", "f32:oiyx:8x8x1x1"], None, {})


def mine(name="mine", **attributes):
    source = KERNELS / "fully_connected_general.cl"
    return type("Mine", (FullyConnectedGeneral,), {"name": name, "source": source, **attributes})


def chosen(problem=BATCHED, **preferences):
    return select(problem, GPU, Preferences(**preferences)).kernel.name


def test_force_and_deny():
    assert chosen() == "fb_io_b8_f8"
    assert chosen(deny=["fb_io_b8_f8"]) == chosen(reorder_weights=False) == "fully_connected_general"
    assert chosen(force="fully_connected_tiled") == "fully_connected_tiled"
    with pytest.raises(
        Error, match="fb_io_b8_f8 does not fit: needs its input as f32 fb, and reordering is off"
    ):
        chosen(force="fb_io_b8_f8", reorder_input=False)
    with pytest.raises(Error, match="denied by name"):
        chosen(force="fb_io_b8_f8", deny=["fb_io_b8_f8"])
    with pytest.raises(Error, match="is a kernel of lrn"):
        chosen(force="lrn_general")
    with pytest.raises(Error, match="nearest is fb_io_b8_f8"):
        chosen(deny=["fb_io_b8_f9"])


def test_when_nothing_fits_the_error_lists_every_reason():
    with pytest.raises(Error) as caught:
        chosen(deny=["fully_connected_general"], reorder_weights=False)
    assert "fully_connected_general: denied by name" in str(caught.value)
    assert "fb_io_b8_f8: needs its weights as f32 io" in str(caught.value)


def test_a_registered_kernel_wins_by_priority_but_loses_a_tie(register):
    register(mine("tie", priority=lambda *_: 5))
    assert chosen() == "fb_io_b8_f8"
    register(mine("quick", priority=lambda *_: 4))
    assert chosen() == "quick"


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (mine("fb_io_b8_f8"), "already registered"),
        (mine(op="fully_conected"), "unknown op"),
        (mine(source="absent.cl"), "no file"),
        (mine(key=SupportKey(needs=["shuffles"])), "unknown device feature"),
        (mine(key=SupportKey(later_dtypes=["bf61"])), "unknown data type"),
        (mine(key=SupportKey(rare_roles=["weight_scale"])), "choose from weights_scale"),
        (int, "no kernel class"),
    ],
)
def test_bad_registrations(kind, message):
    with pytest.raises(Error, match=message):
        clref.register(kind)


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ({"input_dtypes": ["f16"]}, "input of f16, not i8"),
        ({"output_dtypes": ["i8"]}, "output of i8, not u8"),
        ({"input_formats": ["byxf"]}, "input in byxf"),
        ({"output_formats": ["byxf"]}, "output in byxf"),
        ({"batching": False}, "batch 1"),
        ({"pitches": False}, "no padding"),
        ({"offsets": False}, "no lower padding"),
        ({"different_types": False}, "does not convert"),
        ({"bias_modes": ["per_feature"]}, "needs a bias"),
        ({"needs": ["sub_groups"]}, "device with sub_groups"),
    ],
)
def test_each_part_of_the_key_can_decline(key, reason):
    problem = read_problem(
        "fully_connected", ["i8:bfyx:2x3x1x1:x=1", "i8:oiyx:4x3x1x1"], "u8:bfyx:2x4x1x1", {}
    )
    plain = DeviceDescription(features=frozenset())
    assert reason in consider(mine(key=SupportKey(**key))(), problem, plain, Preferences()).reason


def test_quantised_weights_keep_their_sign_when_reordered():
    problem = read_problem("fully_connected", ["u8:bfyx:2x3x1x1", "i8:oiyx:4x3x1x1"], None, {})
    choice = consider(mine(key=SupportKey(weights_formats=["io"]))(), problem, GPU, Preferences())
    assert str(choice.problem.inputs["weights"]) == "i8:io:4x3x1x1"


def test_a_kernel_that_rounds_otherwise_than_asked_declines():
    operands = ["f16:bfyx:16x8x1x1", "f16:oiyx:8x8x1x1"]
    for accumulation, winner in (("fma_chain", "fb_io_b8_f8"), ("f32_fma_chain", "fully_connected_general")):
        assert (
            chosen(read_problem("fully_connected", operands, None, {"accumulation": accumulation})) == winner
        )


def test_local_sizes_are_capped_by_the_device():
    device = DeviceDescription(max_group_size=64, max_local_sizes=(32, 32, 1))
    assert local_size((1024, 8, 8), device) == (32, 2, 1)


@pytest.mark.parametrize(
    ("source", "target", "local_bytes", "reason"),
    [
        ("f32:bfyx:2x3x4x5", None, 1024, "32000 bytes of local memory, but the device has 1024"),
        ("f32:bfyx:2x3x4x5", "f32:bfzyx:2x3x1x4x5", 2**16, "the same axes and the same shape"),
        ("f32:bfyx:2x3x4x5", "f32:b_fs_yx_fsv16:2x3x4x5:f=1", 2**16, "cannot start inside a block of f"),
        ("f32:bf8_xy16:2x3x4x5", None, 2**16, "merges two, as bf8_xy16 does"),
        ("f32:bfyx:2x3x4x5", "bin:bfyx:2x3x4x5", 2**16, "only in whole 32-bit words"),
    ],
)
def test_a_tuned_kernel_says_why_it_declines(source, target, local_bytes, reason):
    problem = read_problem("reorder", [source], target, {})
    with pytest.raises(Error, match=reason):
        select(problem, DeviceDescription(local_memory_bytes=local_bytes), Preferences("reorder_tiled"))


def test_an_image_must_also_fit_by_its_true_size():
    # clDNN's figure is 40 x 4, but the pixels are 1 x 40.
    weights, device = Layout.parse("f32:oiyx:40x4x1x1"), DeviceDescription(max_image_size=(64, 16))
    formats = ["image_2d_weights_c4_fyx_b"]
    assert negotiate_weights(weights, F32, formats, device, as_cldnn=True).verdict == "reorder"
    assert "1x40 pixels" in negotiate_weights(weights, F32, formats, device).reason


@pytest.mark.parametrize("format", ["bfyx", "yxfb", "byxf", "b_fs_yx_fsv16"])
def test_the_padding_rule_pads_y_and_x_in_every_format(format):
    kernel = type("Any", (ConvolutionBfyxPadded,), {"key": SupportKey(stored_padding=True)})()

    def input_for(padding, offset):
        params = {"input_offset": offset, "output_size": [4, 5]}
        problem = read_problem(
            "convolution", [f"f32:{format}:2x3x4x5:{padding}", "f32:oiyx:1x3x3x3"], None, params
        )
        return str(consider(kernel, problem, GPU, Preferences()).problem.input).rpartition(":")[2]

    assert input_for("b=1", [-1, -2]) == "y=1,x=2+0"
    assert input_for("y=3,x=3", [-1, -2]) == "y=3,x=3"
    # clDNN would keep this one, and read 1 where the formula has 0.
    assert input_for("y=3,x=3,fill=1", [0, 0]) == "y=0+2,x=0+2"


def test_the_command(run_cli):
    arguments = (
        "select",
        "convolution",
        "f32:bfyx:1x64x56x56",
        "weights=f32:oiyx:64x64x3x3",
        "-p",
        "input_offset=-1,-1",
    )
    ranking = json.loads(run_cli(*arguments, "--deny", "convolution_tiled", "--json").stdout)
    candidates = {each["kernel"]: each for each in ranking["candidates"]}
    assert ranking["chosen"] == "convolution_bfyx_padded"
    assert candidates["convolution_bfyx_padded"]["reorders"]["input"] == "f32:bfyx:1x64x56x56:y=1,x=1"
    assert "b_fs_yx_fsv16" in candidates["convolution_fsv16"]["declined"]
    assert run_cli(*arguments, "--force", "convolution_fsv16").exit_code == 2


def test_only_clDNN_transforms_weights_while_it_reorders_them():
    arguments = (Layout.parse("f32:oiyx:16x3x3x3"), F32, ["image_2d_weights_winograd_6x3_s1_xfbyb"])
    assert negotiate_weights(*arguments, GPU).verdict == "decline"
    # clDNN's figure for this image is 48 x 24.
    for side, verdict in ((48, "reorder"), (47, "decline")):
        device = DeviceDescription(max_image_size=(side, 24))
        assert negotiate_weights(*arguments, device, as_cldnn=True).verdict == verdict
