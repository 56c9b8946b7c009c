"""fully_connected, convolution and gemm on Hopper's tensor cores, and their twins for every other device."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.ops.convolution import Convolution
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import (
    ONLY_IF_FORCED,
    Dispatch,
    Kernel,
    SupportKey,
    per_item,
    tuned_priority,
)
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.convolution import groups_obstacle
from clref.opencl_backend.ops.gemm import GemmGeneral
from clref.opencl_backend.ops.products import Product, aligned_run, geometry
from clref.opencl_backend.ops.weighted import WeightedKernel
from clref.opencl_backend.runtime.description import (
    HOPPER_CORES,
    LARGE_LOCAL,
    LARGE_LOCAL_BYTES,
    DeviceDescription,
)
from clref.opencl_backend.runtime.memory import local_memory_obstacle
from clref.opencl_backend.runtime.programs import KERNELS

_ALONG_TERMS, _ALONG_LINES, _PACKED = range(3)
_GROUP = 128
_LEAST_LOCAL_BYTES = 48 * 1024
_LEAST_SPLIT_TERMS = 256
_MOST_SPLITS = 32
_LARGE_WEIGHTS = 2**25


class WarpTiling(NamedTuple):
    """Sizes are powers of two. Each of 4 warps has 16 to 64 rows and columns. A step has 32 or 64 terms."""

    rows: int
    columns: int
    warp_rows: int
    warp_columns: int
    step_terms: int
    stages: int

    @property
    def stage_bytes(self) -> int:
        return 2 * (self.rows + self.columns) * self.step_terms


class Matrix(NamedTuple):
    """How the kernel reads the left or the right factor. The sizes are those of a packed copy."""

    mode: int
    lines: int
    terms: int

    def packed_chunks(self, layers: int) -> int:
        return layers * self.lines * ceil_div(self.terms, 8) if self.mode == _PACKED else 0


def _tiling(product: Product, device: DeviceDescription) -> WarpTiling:
    if product.columns <= 32:
        tiling = WarpTiling(32, 32, 16, 16, 64, 12)
    elif product.tiles(64, 128) <= device.compute_units:
        # A group has its compute unit to itself, so only a long ring can hide the wait for memory.
        tiling = WarpTiling(64, 128, 32, 64, 64, 4)
    elif product.rows <= 64:
        tiling = WarpTiling(64, 128, 32, 64, 32, 3)
    else:
        tiling = WarpTiling(128, 128, 64, 64, 32, 3)
    return tiling._replace(stages=min(tiling.stages, _local_bytes(device) // tiling.stage_bytes))


def _local_bytes(device: DeviceDescription) -> int:
    is_large = LARGE_LOCAL in device.features or device.local_memory_bytes >= LARGE_LOCAL_BYTES
    return LARGE_LOCAL_BYTES if is_large else _LEAST_LOCAL_BYTES


def _mode(term_run: int, line_run: int) -> int:
    return _ALONG_TERMS if term_run == 8 else _ALONG_LINES if line_run == 8 else _PACKED


class _TensorProduct(Kernel[Any]):
    """The host's side of kernels/tensor_product.h. Without a need for tensor cores, a kernel is a twin."""

    output_axes: ClassVar[tuple[str, str]]
    """The axes that count the output's rows, and those that count its columns."""

    def matrices(self, problem: Problem[Any]) -> tuple[Matrix, Matrix]:
        raise NotImplementedError

    def channel_block(self, problem: Problem[Any]) -> int:
        return 1

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        if reason := local_memory_obstacle(_LEAST_LOCAL_BYTES, device):
            return reason
        if (needed := 2 * self._scratch_marks(problem, device)[-1]) > device.max_allocation_bytes:
            return f"needs {needed} bytes for intermediate results, more than a buffer of the device holds"
        return None

    def priority(self, problem: Problem[Any], device: DeviceDescription) -> float:
        return tuned_priority(problem, 0.5) if HOPPER_CORES in self.key.needs else ONLY_IF_FORCED

    def split_terms(self, product: Product, device: DeviceDescription) -> int:
        """The terms of one chain: all, unless half the compute units would stand idle."""
        tiling = _tiling(product, device)
        splits = device.compute_units // product.tiles(*tiling[:2])
        splits = max(1, min(splits, product.terms // _LEAST_SPLIT_TERMS, _MOST_SPLITS))
        return round_up(ceil_div(product.terms, splits), tiling.step_terms)

    def arithmetic(self, problem: Problem[Any], device: DeviceDescription) -> Arithmetic:
        product = Product.of(problem)
        terms = self.split_terms(product, device)
        split_terms = terms if terms < product.terms else 0
        return Arithmetic(
            product="hopper", channel_block=self.channel_block(problem), split_terms=split_terms
        )

    def dispatch(self, problem: Problem[Any], device: DeviceDescription) -> list[Dispatch]:
        product, matrices = Product.of(problem), self.matrices(problem)
        tiling, split_terms = _tiling(product, device), self.split_terms(product, device)
        splits, marks = ceil_div(product.terms, split_terms), self._scratch_marks(problem, device)
        down, along = (aligned_run(problem.output, axes) for axes in self.output_axes)
        if splits > 1:
            down = 1  # The partial sums lie along the rows.
        modes, packed_lines, packed_terms = zip(*matrices, strict=True)
        params: dict[str, Param] = {
            **self.params(problem, device),
            **product.params,
            **dict(zip(("BM", "BN", "WM", "WN", "BK", "STAGES"), tiling, strict=True)),
            "LOCAL_CHUNKS": tiling.stages * tiling.stage_bytes // 16,
            "READS_AGAIN": int(self.channel_block(problem) > 1),
            "MODE": modes,
            "PACKED_LINES": packed_lines,
            "PACKED_TERMS": packed_terms,
            "PACKED_AT": marks,
            "SPLITS": splits,
            "SPLIT_TERMS": split_terms,
            "OUTPUT_DOWN": int(down > along),
            "OUTPUT_RUN": max(down, along),
        }
        defines = {
            "GROUP": _GROUP,
            "MAX_LOCAL_CHUNKS": _local_bytes(device) // 16,
            "HAS_TENSOR_CORES": int(HOPPER_CORES in self.key.needs),
        }
        launches = [
            dataclasses.replace(per_item(chunks, device, params, defines), entry=entry)
            for entry, matrix in zip(("pack_left", "pack_right"), matrices, strict=True)
            if (chunks := matrix.packed_chunks(product.layers))
        ]
        groups = product.tiles(*tiling[:2]) * splits
        launches.append(Dispatch((groups * _GROUP,), (_GROUP,), params, defines, "tensor_product"))
        if splits > 1:
            runs = problem.output.count // max(down, along)
            launches.append(dataclasses.replace(per_item(runs, device, params, defines), entry="merge"))
        return [dataclasses.replace(each, scratch_bytes=2 * marks[-1]) for each in launches]

    def _scratch_marks(self, problem: Problem[Any], device: DeviceDescription) -> tuple[int, int, int]:
        """Where the partial sums, the packed left matrix and the packed right one end, in 16-bit elements."""
        product = Product.of(problem)
        splits = ceil_div(product.terms, self.split_terms(product, device))
        sums = 2 * splits * product.layers * product.rows * round_up(product.columns, 8) if splits > 1 else 0
        left, right = (8 * matrix.packed_chunks(product.layers) for matrix in self.matrices(problem))
        return sums, sums + left, sums + left + right


class _WeightedProduct(_TensorProduct, WeightedKernel[Any]):
    source = KERNELS / "weighted_tensor_cores.cl"
    key = SupportKey(
        input_dtypes=("f16", "bf16"), weights_formats=("os_iyx_osv32",), different_weights_types=False
    )
    output_axes = ("f", "byx")

    def params(self, problem: Problem[Any], device: DeviceDescription) -> dict[str, Param]:
        order = {"CHANNELS_LAST": int(self.channel_block(problem) > 1)}
        return {**super().params(problem, device), **geometry(problem), **order}

    def matrices(self, problem: Problem[Any]) -> tuple[Matrix, Matrix]:
        return Matrix(_ALONG_LINES, 1, 1), self.input_matrix(problem)

    def input_matrix(self, problem: Problem[Any]) -> Matrix:
        raise NotImplementedError


class FullyConnectedHopperTwin(_WeightedProduct):
    name = "fully_connected_hopper_twin"
    op = "fully_connected"

    def input_matrix(self, problem: Problem[Any]) -> Matrix:
        product, source = Product.of(problem), problem.input
        mode = _mode(aligned_run(source, "fyx"), aligned_run(source, "b"))
        return Matrix(mode, product.columns, product.terms)


class ConvolutionHopperTwin(_WeightedProduct):
    name = "convolution_hopper_twin"
    op = "convolution"

    def validate(self, problem: Problem[Convolution], device: DeviceDescription) -> str | None:
        return groups_obstacle(problem.op) or super().validate(problem, device)

    def channel_block(self, problem: Problem[Any]) -> int:
        channels = problem.input.shape[1]
        return channels if channels % 8 == 0 and Product.of(problem).window != (1, 1) else 1

    def input_matrix(self, problem: Problem[Convolution]) -> Matrix:
        product, source, op = Product.of(problem), problem.input, problem.op
        is_pointwise = (product.window, op.stride, op.input_offset) == ((1, 1), (1, 1), (0, 0))
        keeps_places = is_pointwise and source.shape[2:] == problem.output.shape[2:]
        mode = _mode(aligned_run(source, "f"), aligned_run(source, "byx") if keeps_places else 1)
        if self.channel_block(problem) > 1:
            return Matrix(mode, source.count // source.shape[1], source.shape[1])
        return Matrix(mode, product.columns, product.terms)


class GemmHopperTwin(_TensorProduct, GemmGeneral):
    name = "gemm_hopper_twin"
    source = KERNELS / "gemm_tensor_cores.cl"
    key = SupportKey(input_dtypes=("f16", "bf16"))
    output_axes = ("y", "x")

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        if problem.inputs["input1"].dtype is not problem.input.dtype:
            return "needs input0 and input1 to have the same type"
        return super().validate(problem, device)

    def matrices(self, problem: Problem[Any]) -> tuple[Matrix, Matrix]:
        def matrix(role: str, lines: int, has_terms_along_x: bool) -> Matrix:
            along_x, along_y = (aligned_run(problem.inputs[role], axis) for axis in "xy")
            mode = _mode(along_x, along_y) if has_terms_along_x else _mode(along_y, along_x)
            return Matrix(mode, lines, product.terms)

        product = Product.of(problem)
        left = matrix("input0", product.rows, not problem.op.transpose_input0)
        return left, matrix("input1", product.columns, problem.op.transpose_input1)


def _on_tensor_cores(twin: type[_TensorProduct]) -> SupportKey:
    return dataclasses.replace(twin.key, needs=(HOPPER_CORES,))


class FullyConnectedHopper(FullyConnectedHopperTwin):
    name = "fully_connected_hopper"
    key = _on_tensor_cores(FullyConnectedHopperTwin)

    def priority(self, problem: Problem[Any], device: DeviceDescription) -> float:
        # For one batch item fully_connected_slices is quicker, until the weights are large.
        is_light = problem.output.shape[0] == 1 and problem.inputs["weights"].count < _LARGE_WEIGHTS
        return tuned_priority(problem, 1.5) if is_light else super().priority(problem, device)


class ConvolutionHopper(ConvolutionHopperTwin):
    name = "convolution_hopper"
    key = _on_tensor_cores(ConvolutionHopperTwin)


class GemmHopper(GemmHopperTwin):
    name = "gemm_hopper"
    key = _on_tensor_cores(GemmHopperTwin)
