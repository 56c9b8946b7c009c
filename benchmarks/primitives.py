"""clDNN's core primitives on a GPU, beside PyTorch, cuBLAS and cuDNN."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, Row, WrongResult
from clref import Layout
from clref.cli.render import say
from clref.layouts.ops.binary_convolution import BinaryConvolution
from clref.layouts.ops.broadcast import Broadcast
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import FullyConnected
from clref.layouts.ops.gemm import Gemm
from clref.layouts.ops.lrn import REGIONS, Lrn

LRN_SHAPES = ((64, 256, 56, 56), (128, 96, 55, 55))
BATCHES = (1, 8, 32, 256)
GEMM_SIDE = 2048
# Inputs, outputs, side and window, all at batch 32.
CONVOLUTIONS = ((64, 64, 56, 3), (256, 256, 14, 3), (256, 64, 56, 1))


def lrn(bench: Bench) -> Iterator[Row]:
    functional = bench.torch.nn.functional

    def across(x: Any) -> Any:
        return functional.local_response_norm(x, 5, alpha=0.3, beta=0.75, k=2.0)

    def within(x: Any) -> Any:
        return x * (2.0 + 0.3 * functional.avg_pool2d(x * x, 5, 1, 2)) ** -0.75

    # torch.compile fuses these into one kernel, which it does not do for its pooling functions.
    def across_by_slices(x: Any) -> Any:
        squares = functional.pad(x * x, (0, 0, 0, 0, 2, 2))
        return x * (2.0 + 0.3 / 5 * sum(squares.narrow(1, f, x.shape[1]) for f in range(5))) ** -0.75

    def within_by_slices(x: Any) -> Any:
        squares, (rows, columns) = functional.pad(x * x, (2, 2, 2, 2)), x.shape[2:]
        total = sum(squares[..., j : j + rows, i : i + columns] for j in range(5) for i in range(5))
        return x * (2.0 + 0.3 / 25 * total) ** -0.75

    forms = {"across_channel": (across, across_by_slices), "within_channel": (within, within_by_slices)}
    for shape, format, region in itertools.product(LRN_SHAPES, ("bfyx", "byxf"), REGIONS):
        layout = Layout("f32", format, shape)
        array = bench.random(layout)
        held = bench.on_torch(array)
        ours, result = bench.time_op(Lrn(5, 0.3, 0.75, 2.0, region), {"input": (array, layout)})
        bench.require_close(result, forms[region][0](held))
        held = held.contiguous(memory_format=bench.torch.channels_last) if format == "byxf" else held
        for name, function in zip(
            ("torch.compile", "torch.compile of shifted slices"), forms[region], strict=True
        ):
            peer, work = functools.partial(bench.compiled(function), held), f"{region} {layout}"
            try:
                bench.require_close(result, peer())
            except WrongResult:
                say(f"{work}: not timed beside {name}, whose result differs from PyTorch eager's", error=True)
                continue
            yield Row("lrn", work, name, ours, bench.torch_seconds(peer))


def broadcast(bench: Bench) -> Iterator[Row]:
    sizes = (64, 256, 56, 56)
    target = bench.torch.empty(sizes, device="cuda")
    fill = bench.torch_seconds(lambda: target.fill_(1.5))
    for along in ("b", "f", "y", "x", "byx"):
        layout = Layout(
            "f32", "bfyx", [1 if axis in along else size for axis, size in zip("bfyx", sizes, strict=True)]
        )
        array = bench.random(layout)
        ours, _ = bench.time_op(Broadcast(sizes), {"input": (array, layout)}, batched=())
        theirs = bench.torch_seconds(functools.partial(target.copy_, bench.on_torch(array).expand(sizes)))
        yield Row("broadcast", f"along {along}", "PyTorch expand and copy", ours, theirs)
        yield Row("broadcast", f"along {along}", "plain fill", ours, fill)


def fully_connected(bench: Bench) -> Iterator[Row]:
    for dtype in ("f32", "f16", "bf16"):
        weights = Layout(dtype, "oiyx", (4096, 9216, 1, 1))
        matrix = bench.random(weights)
        held = bench.on_torch(matrix).flatten(1)
        for batch in BATCHES:
            layout = Layout(dtype, "bfyx", (batch, 9216, 1, 1))
            array = bench.random(layout)
            inputs = {"input": (array, layout), "weights": (matrix, weights)}
            ours, result = bench.time_op(FullyConnected(accumulation="any"), inputs)
            peer = functools.partial(bench.torch.nn.functional.linear, bench.on_torch(array).flatten(1), held)
            bench.require_close(result, peer())
            name = "cuBLAS" if dtype == "f32" else "cuBLAS, tensor cores"
            yield Row("fully_connected", f"{dtype} batch {batch}", name, ours, bench.torch_seconds(peer))


def gemm(bench: Bench) -> Iterator[Row]:
    for dtype in ("f32", "f16"):
        layout = Layout(dtype, "bfyx", (1, 1, GEMM_SIDE, GEMM_SIDE))
        inputs = {role: (bench.random(layout), layout) for role in Gemm.roles}
        ours, result = bench.time_op(Gemm(accumulation="any"), inputs, batched=("input0",), axis=2)
        held = [bench.on_torch(array[0, 0]) for array, _ in inputs.values()]
        peer = functools.partial(bench.torch.matmul, *held)
        bench.require_close(result, peer())
        name = "cuBLAS" if dtype == "f32" else "cuBLAS, tensor cores"
        yield Row("gemm", f"{dtype} {GEMM_SIDE} cubed", name, ours, bench.torch_seconds(peer))


def convolution(bench: Bench) -> Iterator[Row]:
    for dtype, (features, outputs, side, window) in itertools.product(("f32", "f16", "bin"), CONVOLUTIONS):
        is_binary, offset = dtype == "bin", (-(window // 2), -(window // 2))
        layouts = {
            "input": Layout(dtype, "b_fs_yx_32fp" if is_binary else "bfyx", (32, features, side, side)),
            "weights": Layout(dtype, "oiyx", (outputs, features, window, window)),
        }
        inputs = {role: (bench.random(layout), layout) for role, layout in layouts.items()}
        op = (
            BinaryConvolution(input_offset=offset)
            if is_binary
            else Convolution(input_offset=offset, accumulation="any")
        )
        ours, result = bench.time_op(op, inputs)
        held = [
            bench.on_torch(array).float() if is_binary else bench.on_torch(array)
            for array, _ in inputs.values()
        ]
        peer = functools.partial(bench.torch.nn.functional.conv2d, *held, padding=window // 2)
        bench.require_close(result, peer())
        name = {"f32": "cuDNN", "f16": "cuDNN, tensor cores", "bin": "cuDNN f32 on ±1"}[dtype]
        work = f"{dtype} {features} -> {outputs} at {side}x{side}, {window}x{window}"
        yield Row("convolution", work, name, ours, bench.torch_seconds(peer))
