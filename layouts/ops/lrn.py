"""lrn: local response normalisation."""

from dataclasses import dataclass

from clref.layouts.dtypes import FLOATS
from clref.layouts.errors import InputError
from clref.layouts.integers import whole
from clref.layouts.ops.parameters import one_of, real
from clref.layouts.problem import Inputs, Op

REGIONS = ("across_channel", "within_channel")
EVEN_DIVIDERS = ("size", "next_odd", "clipped")
MAX_SIZE = 2**31 - 2


@dataclass(frozen=True)
class Lrn(Op):
    """x * (k + alpha / D * Q) ** -beta, where Q sums the squares in a window of `size` along f, or y and x.

    D is `size` (squared within a channel). For even sizes clDNN's kernels disagree, so `even_divider`
    chooses: "size"; "next_odd"; or "clipped", which within a channel is one less on the last row and column.
    """

    name = "lrn"

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    k: float = 1.0
    norm_region: str = "across_channel"
    even_divider: str = "size"

    def __post_init__(self) -> None:
        one_of(self.norm_region, "norm_region", REGIONS)
        one_of(self.even_divider, "even_divider", EVEN_DIVIDERS)
        self._normalise(size=whole(self.size, "the lrn size", 1))
        if self.size > MAX_SIZE:
            raise InputError(f"the lrn size is {self.size}; it must be {MAX_SIZE} or less")
        self._check(real, "alpha", "beta", "k")

    @property
    def is_across(self) -> bool:
        return self.norm_region == "across_channel"

    @property
    def reach_back(self) -> int:
        """The window starts this far before its centre, so an even one reaches further forwards."""
        return (self.size - 1) // 2

    @property
    def dividers(self) -> tuple[int, int]:
        """One axis's factor of D: in general, and on the last row or column."""
        if self.size % 2 or self.even_divider == "size":
            return self.size, self.size
        if self.even_divider == "next_odd":
            return self.size + 1, self.size + 1
        return self.size, self.size if self.is_across else self.size - 1

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        self.require_four_axes(inputs)
        self.require_dtype("input", inputs["input"], FLOATS)
        return inputs["input"].shape
