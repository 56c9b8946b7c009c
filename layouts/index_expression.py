"""The offset of a layout as one arithmetic expression, for kernels and for people."""

from collections.abc import Sequence

from clref.layouts.format import SWIZZLE_SPAN
from clref.layouts.layout import Layout


def index_expression(layout: Layout, names: Sequence[str] | None = None, divide: str = "/") -> str:
    """The offset in terms of `names`, one per axis (by default its letter). Python needs `divide="//"`.

    A name that is itself an expression must bring its own brackets.

    >>> index_expression(Layout.parse("f32:b_fs_yx_fsv16:2x17x3x5:x=1+2"))
    'b*768 + f/16*384 + y*128 + (x + 1)*16 + f%16'
    """
    padded = {
        axis: f"({name} + {lower})" if lower else name
        for axis, name, lower in zip(layout.axes, names or layout.axes, layout.lower, strict=True)
    }
    positions = {}
    for line in layout.format.lines:
        position = padded[line[0]]
        for axis in line[1:]:
            position = f"({position}*{layout.padded_extents[axis]} + {padded[axis]})"
        positions[line] = position
    if step := layout.format.swizzle:
        b, span = positions["b"], SWIZZLE_SPAN
        positions["b"] = f"({b}{divide}{span}*{span} + {b}%{step}*{span // step} + {b}%{span}{divide}{step})"
    terms = []
    for (line, divisor, modulus), stride in zip(layout.format.digits, layout.strides, strict=True):
        term = positions[line] + (f"{divide}{divisor}" if divisor > 1 else "")
        terms.append(term + (f"%{modulus}" if modulus else "") + (f"*{stride}" if stride > 1 else ""))
    return " + ".join(terms)
