"""Known results of the primitives and of the Winograd transforms, on both engines."""

from typing import Any

import numpy as np

from clref.conformance.vectors.assertions import Engines, expect, expect_array, sha256
from clref.layouts.dtypes import BIN, Array, data_type, native_dtype
from clref.layouts.format_lookup import find_format, planar_format
from clref.layouts.layout import Layout
from clref.layouts.ops import find_op
from clref.layouts.ops.winograd import TRANSFORMS, Winograd
from clref.layouts.problem import Op, Problem
from clref.opencl_backend.engine import OpenCL
from clref.opencl_backend.selection.selector import Choice, Preferences, rank
from clref.reference.packing import unpack

# The clDNN kernels that divide an even window by the next odd size.
_ODD_DIVIDER_KERNELS = ("lrn_ref", "lrn_within_channel_byxf_opt")


def run_winograd(vector: dict[str, Any], engines: Engines) -> None:
    kind, format, dtype = vector["kind"], find_format(vector["format"]).name, vector["dtype"]
    transforms = {name: transform for transform, names in TRANSFORMS.items() for name in names}
    op = Winograd(transforms[format] if kind == "weights" else kind)
    is_inverse = kind == "data_inverse"
    source = Layout(dtype, format if is_inverse else "bfyx", vector["input_shape"])
    output = Layout(
        dtype, "bfyx" if is_inverse else format, vector["output_shape"], upper=vector.get("output_upper")
    )
    usual = op.default_output({"input": source})
    expect("output shape and padding", (usual.shape, usual.upper), (output.shape, output.upper))
    if "image" in vector:
        expect("image", output.image and output.image._asdict(), vector["image"])
    for name, engine in engines.each():
        result = engine.run(op, {"input": engine.tensor(_array(vector["input"], source), source)}, output)
        expect_array(f"result of {name}", result.numpy(), _array(vector["output"], output))
        if "buffer_sha256" in vector:
            stored = result.raw().view(output.dtype.numpy).astype(np.float32)
            expect(f"digest of the buffer of {name}", sha256(stored), vector["buffer_sha256"])


def run_primitive(vector: dict[str, Any], engines: Engines) -> None:
    problem, arrays = _read_primitive(vector)
    known = _array(vector["output"]["values"], problem.output)
    rtol = None if vector["exact"] else vector["rtol"]
    _expect_result(problem, arrays, known, rtol, engines)


def run_definition(vector: dict[str, Any], engines: Engines) -> None:
    """A tensor is a layout string and values. Unless it is asked for one, the op chooses the output."""
    inputs = {role: Layout.parse(text) for role, (text, _) in vector["given"].items()}
    arrays = {role: _array(values, inputs[role]) for role, (_, values) in vector["given"].items()}
    text, values = vector["known"]
    output = Layout.parse(text)
    op = find_op(vector["op"]).from_params(vector["params"])
    problem = Problem.of(op, inputs, output if vector.get("asks_for_output") else None)
    _expect_result(problem, arrays, _array(values, output), vector.get("rtol"), engines)


def _expect_result(
    problem: Problem[Op], arrays: dict[str, Array], known: Array, rtol: float | None, engines: Engines
) -> None:
    """On the reference, on the selector's choice, and on every other kernel that fits."""
    for name, engine in engines.each():
        runners = {name: engine}
        if isinstance(engine, OpenCL):
            verdicts = rank(problem, engine.device.description, Preferences())
            fitting = [each.kernel.name for each in verdicts if isinstance(each, Choice)]
            runners |= {each: OpenCL(engine.device, force=each, specialised=False) for each in fitting}
        for label, runner in runners.items():
            inputs = {role: runner.tensor(arrays[role], layout) for role, layout in problem.inputs.items()}
            result = runner.run(problem.op, inputs, problem.output)
            expect_array(f"result of {label}", unpack(result.raw(), problem.output), known, rtol)


def _read_primitive(vector: dict[str, Any]) -> tuple[Problem[Op], dict[str, Array]]:
    params, tensors = dict(vector["params"]), dict(vector["inputs"])
    formats = {"input": params.pop("format", None) or params.pop("input_format", None)}
    formats["weights"] = params.pop("weights_format", None)
    output_format = params.pop("output_format", None)
    params.pop("output_dtype", None)
    if (values := params.pop("subtract_per_feature", None)) is not None:
        tensors["mean"] = {"shape": [1, len(values), 1, 1], "dtype": "f32", "values": values}
    if vector["op"] == "lrn":
        params["even_divider"] = "next_odd" if vector["kernel"] in _ODD_DIVIDER_KERNELS else "clipped"
    is_binary = vector["dtype"] == "bin"
    if is_binary:
        formats["input"] = formats["input"] or "b_fs_yx_32fp"
    inputs = {}
    for role, tensor in tensors.items():
        format = formats.get(role) or planar_format(len(tensor["shape"]))
        inputs[role] = Layout(BIN if is_binary else tensor["dtype"], format, tensor["shape"])
    op = find_op(vector["op"]).from_params(params)
    output = Problem.of(op, inputs, None, data_type(vector["output"]["dtype"])).output
    expect("output shape", output.shape, tuple(vector["output"]["shape"]))
    arrays = {role: _array(tensors[role]["values"], layout) for role, layout in inputs.items()}
    return Problem(op, inputs, output.replace(format=output_format or output.format)), arrays


def _array(values: list[Any], layout: Layout) -> Array:
    with np.errstate(over="ignore"):
        dtype = layout.dtype.numpy
        return np.array(values, native_dtype(dtype)).astype(dtype).reshape(layout.shape)
