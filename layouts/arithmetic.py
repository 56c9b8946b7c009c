"""How a kernel sums products, as a record that the reference can follow without knowing the kernel."""

from dataclasses import dataclass
from typing import Literal

from clref.layouts.errors import InputError, unknown
from clref.layouts.integers import whole

HOPPER_TERMS = 16
"""The products in one step of a tensor core."""
_CHOICES = {
    "accumulator": ("f32", "f16", "f64"),
    "product": ("fused", "f16", "f32", "bf16", "hopper"),
    "bias": ("last", "first"),
    "store": ("nearest", "toward_zero"),
}


@dataclass(frozen=True)
class Arithmetic:
    """How a kernel sums products, so that the reference can round in the same way.

    A sum starts at +0 and takes its terms in ascending order. A sum of integers is exact, modulo 2^32.
    """

    accumulator: Literal["f32", "f16", "f64"] = "f32"
    """The type of the running sum. With "f64" nothing is rounded to a narrower type, not even the result."""
    product: Literal["fused", "f16", "f32", "bf16", "hopper"] = "fused"
    """A fused multiply-add, or the type to which each product is rounded before it is added.

    "hopper" adds f16 or bf16 products 16 at a time, as the tensor cores of an H100 do.
    """
    channel_block: int = 1
    """With the value n, a window's terms are ordered by (c / n, y, x, c % n); 1 is the plain order c, y, x.
    """
    split_terms: int = 0
    """Runs of this many terms are summed apart, and their sums then added in order; 0 is one run."""
    bias: Literal["last", "first"] = "last"
    """Whether the bias is added to the finished sum, or is the value at which the first run starts."""
    store: Literal["nearest", "toward_zero"] = "nearest"
    """How the result reaches the output type. Ties go to even for floats, away from zero for integers."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(name, getattr(self, name), choices)
        whole(self.channel_block, "channel_block", 1)
        whole(self.split_terms, "split_terms", 0)
        if self.product == "hopper" and self.accumulator != "f32":
            raise InputError(f"hopper products need the accumulator f32, not {self.accumulator}")

    @property
    def is_float64(self) -> bool:
        return self.accumulator == "f64"

    def __str__(self) -> str:
        words = [f"{self.accumulator} sum of {self.product} products"]
        if self.channel_block > 1:
            words.append(f"channels in blocks of {self.channel_block}")
        if self.split_terms:
            words.append(f"split every {self.split_terms} terms")
        if self.bias == "first":
            words.append("bias first")
        if self.store == "toward_zero":
            words.append("stored toward zero")
        return ", ".join(words)


STANDARD = Arithmetic()
FLOAT64 = Arithmetic("f64")
