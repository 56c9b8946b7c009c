"""convolution and fully_connected as one tiled product of matrices, for GPUs."""

import dataclasses
import math
from typing import Any, NamedTuple

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.integers import ceil_div, round_up
from clref.layouts.ops.convolution import Convolution
from clref.layouts.ops.fully_connected import terms_of
from clref.layouts.problem import Problem
from clref.opencl_backend.build.kernel import Dispatch, SupportKey, per_item, tuned_priority
from clref.opencl_backend.build.kernel_macros import Param
from clref.opencl_backend.ops.weighted import FLOAT_NAMES, WeightedKernel
from clref.opencl_backend.ops.window import window_params
from clref.opencl_backend.runtime.description import DeviceDescription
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


class Product(NamedTuple):
    """The sizes of the matrices, for one group."""

    rows: int
    columns: int
    terms: int
    groups: int
    window: tuple[int, ...]

    @classmethod
    def of(cls, problem: Problem[Any]) -> "Product":
        weights, is_convolution = problem.inputs["weights"], isinstance(problem.op, Convolution)
        groups, features = problem.op.groups if is_convolution else 1, weights.shape[0]
        window = (weights if is_convolution else problem.input).shape[2:]
        return cls(features // groups, problem.output.count // features, terms_of(weights), groups, window)

    def tiles(self, tiling: Tiling) -> int:
        return ceil_div(self.rows, tiling.rows) * ceil_div(self.columns, tiling.columns) * self.groups


class _TiledProduct(WeightedKernel[Any]):
    source = KERNELS / "tiled_product.cl"

    def validate(self, problem: Problem[Any], device: DeviceDescription) -> str | None:
        needed = 4 * (_BOUNDS["MAX_W_FLOATS"] + _BOUNDS["MAX_X_FLOATS"])
        return f"needs {needed} bytes of local memory" if device.local_memory_bytes < needed else None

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
        product = Product.of(problem)
        tiling = self.tiling(product)
        splits = int(tiling.groups_per_unit * device.compute_units / product.tiles(tiling))
        splits = min(splits, product.terms // _LEAST_SPLIT_TERMS, _MOST_SPLITS)
        if splits < 2 or problem.op.arithmetic(problem.inputs):
            splits = 1
        return round_up(ceil_div(product.terms, splits), tiling.step_terms)

    def arithmetic(self, problem: Problem[Any], device: DeviceDescription) -> Arithmetic:
        terms = self.split_terms(problem, device)
        return Arithmetic(split_terms=terms if terms < Product.of(problem).terms else 0)

    def dispatch(self, problem: Problem[Any], device: DeviceDescription) -> list[Dispatch]:
        product, split_terms = Product.of(problem), self.split_terms(problem, device)
        tiling, splits = self.tiling(product), ceil_div(product.terms, split_terms)
        params: dict[str, Param] = {
            **self.params(problem, device),
            **self.geometry(problem),
            **dict(zip(("TM", "TN", "TX", "BK"), tiling[:4], strict=True)),
            **dict(zip(("ROWS", "COLUMNS", "TERMS"), product[:3], strict=True)),
            "WINDOW": product.window,
            "SPLITS": splits,
            "SPLIT_TERMS": split_terms,
            "PARTIAL_COUNT": splits * problem.output.count,
            "ALONG_TERMS": int(
                problem.output.shape[2:] == (1, 1) and problem.input.format.digits[-1].axes != "b"
            ),
        }
        scratch_bytes = 4 * splits * problem.output.count if splits > 1 else 0
        groups = product.tiles(tiling) * splits
        main = Dispatch(
            (groups * _GROUP,), (_GROUP,), params, _BOUNDS, "tiled_product", scratch_bytes=scratch_bytes
        )
        if splits == 1:
            return [main]
        merge = per_item(problem.output.count, device, params, _BOUNDS)
        return [main, dataclasses.replace(merge, entry="merge", scratch_bytes=scratch_bytes)]

    def geometry(self, problem: Problem[Any]) -> dict[str, Param]:
        raise NotImplementedError


def _key(weights_formats: tuple[str, ...]) -> SupportKey:
    return SupportKey(
        input_dtypes=FLOAT_NAMES, weights_formats=weights_formats, different_weights_types=False
    )


class FullyConnectedTiled(_TiledProduct):
    name = "fully_connected_tiled"
    op = "fully_connected"
    key = _key(("io",))

    def geometry(self, problem: Problem[Any]) -> dict[str, Param]:
        return {"STRIDE": (1, 1), "DILATION": (1, 1), "ORIGIN": (0, 0), "REACH": 0, "HAS_MARGIN": 0}


class ConvolutionTiled(_TiledProduct):
    name = "convolution_tiled"
    op = "convolution"
    key = _key(("iyxo", "io"))

    def geometry(self, problem: Problem[Any]) -> dict[str, Param]:
        window = Product.of(problem).window
        before, after = problem.op.margins(problem.input, window, problem.output.shape[2:])
        return {**window_params(problem, window), "HAS_MARGIN": int(any(before + after))}
