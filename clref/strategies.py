"""Hypothesis strategies for types, formats, shapes, paddings, layouts, arrays, cases and networks."""

from clref.conformance.strategies import (
    arrays,
    cases,
    dtypes,
    formats,
    layouts,
    networks,
    paddings,
    shapes,
    spec_cases,
)

__all__ = ["arrays", "cases", "dtypes", "formats", "layouts", "networks", "paddings", "shapes", "spec_cases"]
