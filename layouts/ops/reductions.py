"""The reductions: reduce, softmax and mvn. A row is the elements that differ only on the reduced axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clref.layouts.dtypes import F32, FLOATS, I8, PLAIN, DataType
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import flag, letters, one_of, places, real
from clref.layouts.problem import Inputs, Op

# The kernel numbers the modes in this order.
INTEGER_MODES = ("sum", "prod", "max", "min", "and", "or", "sum_square", "l1")
REDUCE_MODES = (*INTEGER_MODES, "mean", "l2", "log_sum", "log_sum_exp")


@dataclass(frozen=True, kw_only=True)
class Reduction(Op):
    axes: Any = None
    """Letters such as "yx", or "all"."""

    def __post_init__(self) -> None:
        if self.axes is not None and not (isinstance(self.axes, str) and self.axes == "all"):
            self._check(letters, "axes")

    def named_axes(self, source: Layout, default: str) -> str:
        return source.axes if self.axes == "all" else self.axes or default

    def reduced_axes(self, source: Layout) -> str:
        return self.named_axes(source, source.axes)

    def reduced(self, source: Layout) -> tuple[int, ...]:
        """The places of the reduced axes, ascending."""
        return tuple(sorted(set(places(self.reduced_axes(source), source, "axes"))))

    def row_shape(self, source: Layout) -> tuple[int, ...]:
        """The input's shape, with 1 on the axes that are kept."""
        reduced = self.reduced(source)
        return tuple(extent if place in reduced else 1 for place, extent in enumerate(source.shape))

    def kept_shape(self, source: Layout) -> tuple[int, ...]:
        """The input's shape, with 1 on the reduced axes."""
        return tuple(map(int.__floordiv__, source.shape, self.row_shape(source)))

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.require_dtype("input", inputs["input"], FLOATS)
        self.reduced(inputs["input"])
        return inputs["input"].shape


@dataclass(frozen=True)
class Reduce(Reduction):
    """One value for each row over `axes`, by default all of them.

    Without `keep_dims` the remaining extents move to the front, and 1s fill the shape.
    """

    name = "reduce"

    mode: str
    keep_dims: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.mode, "reduce mode", REDUCE_MODES)
        self._check(flag, "keep_dims")

    def is_real(self, inputs: Inputs) -> bool:
        return inputs["input"].dtype.is_float or self.mode not in INTEGER_MODES

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = inputs["input"]
        self.require_dtype("input", source, PLAIN)
        if self.keep_dims:
            return self.kept_shape(source)
        reduced = self.reduced(source)
        return (*(n for place, n in enumerate(source.shape) if place not in reduced), *[1] * len(reduced))

    def output_dtypes(self, inputs: Inputs) -> Sequence[DataType]:
        given = inputs["input"].dtype
        usual = I8 if self.mode in ("and", "or") else given if given.is_float == self.is_real(inputs) else F32
        return tuple(dict.fromkeys((usual, *PLAIN)))


@dataclass(frozen=True)
class Softmax(Reduction):
    """exp(x - max) over its sum along `axes`. By default those are all the axes but the first, together."""

    name = "softmax"

    def reduced_axes(self, source: Layout) -> str:
        return self.named_axes(source, source.axes[1:])


def fraction_bits(terms: int) -> int:
    """Softmax sums in fixed point, so that the order cannot matter. This much precision cannot overflow."""
    return 62 - terms.bit_length()


@dataclass(frozen=True)
class Mvn(Reduction):
    """(x - mean) / sqrt(variance + epsilon) along `axes`: by default the spatial ones.

    `across_channels` adds f. The variance is that of the population.
    """

    name = "mvn"

    across_channels: bool = False
    normalize_variance: bool = True
    epsilon: float = 1e-10

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(flag, "across_channels", "normalize_variance")
        self._check(real, "epsilon")

    def reduced_axes(self, source: Layout) -> str:
        axes = self.named_axes(source, source.axes.partition("f")[2])
        return axes + "f" if self.across_channels else axes
