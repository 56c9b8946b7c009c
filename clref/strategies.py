"""Hypothesis strategies for types, formats, shapes, paddings, layouts, arrays and cases."""

from clref.conformance.strategies import arrays, cases, dtypes, formats, layouts, paddings, shapes

__all__ = ["arrays", "cases", "dtypes", "formats", "layouts", "paddings", "shapes"]
