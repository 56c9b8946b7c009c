"""Known decisions of clDNN's kernel selector. None of them needs a device."""

from typing import Any

from clref.conformance.vectors.assertions import Engines, expect
from clref.layouts.dtypes import data_type
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.window import Windowed
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import LAST_RESORT
from clref.opencl_backend.ops.fb_io_b8_f8 import RELEASES, FbIoB8F8
from clref.opencl_backend.runtime.description import FEATURES, DeviceDescription
from clref.opencl_backend.selection.local_size import CANDIDATES, local_size
from clref.opencl_backend.selection.negotiation import negotiate_padding, negotiate_weights
from clref.opencl_backend.selection.selector import Choice, Preferences, consider, winner


def run_local_work_size(vector: dict[str, Any], engines: Engines) -> None:
    for release in CANDIDATES:
        chosen = local_size(vector["gws"], DeviceDescription(), release)
        expect(f"local size of {release}", list(chosen), vector[f"lws_{release}"])


def run_fb_io_b8_f8(vector: dict[str, Any], engines: Engines) -> None:
    dtype, batch = vector["dtype"], vector["batch"]
    terms, outputs = vector["input_elements"], vector["output_features"]
    inputs = {
        "input": Layout(dtype, "fyxb", (batch, terms, 1, 1)),
        "weights": Layout(dtype, "io", (outputs, terms)),
    }
    problem = Problem(FullyConnected(accumulation="any"), inputs, Layout(dtype, "fb", (batch, outputs)))
    for release in RELEASES:
        kernel = type(release, (FbIoB8F8,), {"release": release})()
        choice = consider(kernel, problem, DeviceDescription(), Preferences())
        answer = None
        if isinstance(choice, Choice):
            (dispatch,) = choice.dispatches
            answer = {
                "priority": choice.priority,
                "gws": list(dispatch.global_size),
                "lws": list(dispatch.local_size or ()),
                "batches_per_item": dispatch.params["BATCHES"],
                "neurons_per_item": dispatch.params["NEURONS"],
            }
        expect(f"dispatch of {release}", answer, vector[release])


def run_convolution_padding(vector: dict[str, Any], engines: Engines) -> None:
    lower, upper = ((0, 0, *vector[f"existing_{side}"]) for side in ("before", "after"))
    source = Layout("f32", "bfyx", vector["input_shape"], lower, upper, vector["existing_fill"])
    offset = (-vector["padding"][0], -vector["padding"][1])
    window = Windowed(stride=vector["stride"], dilation=vector["dilation"], input_offset=offset)
    before, after = window.margins(source, vector["filter"], vector["output_size"])
    verdict, result, _ = negotiate_padding(
        source, before, after, vector["allow_input_reordering"], as_cldnn=True
    )
    answers = {
        "required_before": list(before),
        "required_after": list(after),
        "accepted": verdict != "decline",
        "input_replaced": verdict != "keep",
        "result_before": list(result.lower[2:]),
        "result_after": list(result.upper[2:]),
        "result_pitches": list(result.strides),
    }
    for name, answer in answers.items():
        expect(name, answer, vector[name])


def run_weights(vector: dict[str, Any], engines: Engines) -> None:
    padding = {"x": int(vector["weights_padded"])}
    features = frozenset(FEATURES if vector["image_support"] else ())
    verdict, result, _ = negotiate_weights(
        Layout(vector["weights_dtype"], vector["weights_layout"], vector["weights_shape"], padding, padding),
        data_type(vector["input_dtype"]),
        vector["kernel_layouts"],
        DeviceDescription(features=features, max_image_size=(vector["max_image_side"],) * 2),
        different_types=vector["kernel_allows_different_types"],
        may_reorder=vector["allow_static_reordering"],
        as_cldnn=True,
    )
    expect("outcome", verdict.replace("decline", "reject"), vector["outcome"])
    expect(
        "result",
        (result.format, result.dtype.name),
        (find_format(vector["result_layout"]), vector["result_dtype"]),
    )


def run_ranking(vector: dict[str, Any], engines: Engines) -> None:
    candidates = [
        (name, LAST_RESORT if rank == "last_resort" else rank) for name, rank in vector["candidates"]
    ]
    expect("winner", winner(candidates) if candidates else None, vector["chosen"])
