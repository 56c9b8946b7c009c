"""convolution, fully_connected and gemm as one tiled product of matrices, for GPUs."""

import dataclasses
import math
from typing import Any, NamedTuple

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, Kernel, SupportKey, per_item, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.gemm import GemmGeneral
from clref.opencl_backend.ops.products import Product, aligned_run, geometry
from clref.opencl_backend.ops.weighted import FLOAT_NAMES, WeightedKernel
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.memory import local_memory_obstacle
from clref.opencl_backend.runtime.programs import KERNELS

_GROUP = 128
_BOUNDS = {"MAX_W_FLOATS": 4608, "MAX_X_FLOATS": 3456, "MAX_SUMS": 128}
_LEAST_SPLIT_TERMS = 64
_MOST_SPLITS = 128


class Tiling(NamedTuple):
    item_rows: int
    item_columns: int
    items_across: int
    step_terms: int
    groups_per_unit: float
    """Sums are split until each compute unit has about this many work-groups."""

    @property
    def rows(self) -> int:
        return self.item_rows * _GROUP // self.items_across

    @property
    def columns(self) -> int:
        return self.item_columns * self.items_across


class _TiledProduct(Kernel[Any]):
    """The host's side of kernels/tiled_product.h."""

    def product(self, problem: Problem[Any]) -> Product:
        return Product.of(problem)

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        return local_memory_obstacle(4 * (_BOUNDS["MAX_W_FLOATS"] + _BOUNDS["MAX_X_FLOATS"]), device)

    def priority(self, problem: Problem[Any], device: DeviceDescription) -> float:
        return tuned_priority(problem, 2 if device.is_gpu else 8)

    def tiling(self, product: Product) -> Tiling:
        if product.columns == 1:
            return Tiling(4, 1, 1, 8, 2)
        if product.columns <= 8:
            return Tiling(4, 2, 4, 16, 4)
        if product.columns <= 32:
            return Tiling(8, 4, 8, 16, 4)
        # A step of whole windows makes every tap's offset a constant.
        taps = math.prod(product.window)
        return Tiling(8, 8, 16, max(1, 16 // taps) * taps if 1 < taps <= 25 else 16, 4)

    def split_terms(self, problem: Problem[Any], device: DeviceDescription) -> int:
        """The terms of one chain: all, unless the op allows a split and the device would stand idle."""
        product = self.product(problem)
        tiling = self.tiling(product)
        splits = int(
            tiling.groups_per_unit * device.compute_units / product.tiles(tiling.rows, tiling.columns)
        )
        splits = min(splits, product.terms // _LEAST_SPLIT_TERMS, _MOST_SPLITS)
        if splits < 2 or problem.op.arithmetic(problem.inputs):
            splits = 1
        return round_up(ceil_div(product.terms, splits), tiling.step_terms)

    def arithmetic(self, problem: Problem[Any], device: DeviceDescription) -> Arithmetic:
        terms = self.split_terms(problem, device)
        return Arithmetic(split_terms=terms if terms < self.product(problem).terms else 0)

    def dispatch(self, problem: Problem[Any], device: DeviceDescription) -> list[Dispatch]:
        product, split_terms = self.product(problem), self.split_terms(problem, device)
        tiling, splits = self.tiling(product), ceil_div(product.terms, split_terms)
        params: dict[str, Param] = {
            **self.params(problem, device),
            **dict(zip(("TM", "TN", "TX", "BK"), tiling[:4], strict=True)),
            **product.params,
            "SPLITS": splits,
            "SPLIT_TERMS": split_terms,
            "PARTIAL_COUNT": splits * problem.output.count,
        }
        scratch_bytes = 4 * splits * problem.output.count if splits > 1 else 0
        groups = product.tiles(tiling.rows, tiling.columns) * splits
        main = Dispatch(
            (groups * _GROUP,), (_GROUP,), params, _BOUNDS, "tiled_product", scratch_bytes=scratch_bytes
        )
        if splits == 1:
            return [main]
        merge = per_item(problem.output.count, device, params, _BOUNDS)
        return [main, dataclasses.replace(merge, entry="merge", scratch_bytes=scratch_bytes)]


class _WeightedTiles(_TiledProduct, WeightedKernel[Any]):
    source = KERNELS / "tiled_product.cl"

    def params(self, problem: Problem[Any], device: DeviceDescription) -> dict[str, Param]:
        along_terms = problem.output.shape[2:] == (1, 1) and problem.input.format.digits[-1].axes != "b"
        access = {"ALONG_TERMS": int(along_terms), "STORES_FOUR": 0}
        return {**super().params(problem, device), **geometry(problem), **access}


def _key(weights_formats: tuple[str, ...]) -> SupportKey:
    return SupportKey(
        input_dtypes=FLOAT_NAMES, weights_formats=weights_formats, different_weights_types=False
    )


class FullyConnectedTiled(_WeightedTiles):
    name = "fully_connected_tiled"
    op = "fully_connected"
    key = _key(("io",))


class ConvolutionTiled(_WeightedTiles):
    name = "convolution_tiled"
    op = "convolution"
    key = _key(("iyxo", "io"))


class GemmTiled(_TiledProduct, GemmGeneral):
    name = "gemm_tiled"
    key = SupportKey(input_dtypes=FLOAT_NAMES)

    def product(self, problem: Problem[Any]) -> Product:
        """The kernel's rows are the output's columns, along which most layouts run."""
        product = Product.of(problem)
        return product._replace(rows=product.columns, columns=product.rows)

    def tiling(self, product: Product) -> Tiling:
        is_large = min(product.rows, product.columns) >= 128 and product.tiles(128, 128) >= 128
        return Tiling(16, 8, 16, 16, 1) if is_large else super().tiling(product)

    def params(self, problem: Problem[Any], device: DeviceDescription) -> dict[str, Param]:
        term_axis = "y" if problem.op.transpose_input0 else "x"
        column_axis = "y" if problem.op.transpose_input1 else "x"
        return {
            **super().params(problem, device),
            "ALONG_TERMS": int(problem.input.format.digits[-1].axes == term_axis),
            "LOADS_FOUR": int(aligned_run(problem.inputs["input1"], column_axis) >= 4),
            "STORES_FOUR": int(aligned_run(problem.output, "x") >= 4),
        }
