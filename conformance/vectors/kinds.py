"""The kinds of known-answer vector, each told by the keys that it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clref.conformance.vectors import formats, primitives, selector
from clref.conformance.vectors.judging import Engines


class Kind(NamedTuple):
    name: str
    keys: tuple[str, ...]
    run: Callable[[dict[str, Any], Engines], None]
    """Raises `Mismatch` if an answer differs."""


KINDS = (
    Kind("format", ("format", "shape", "host"), formats.run_format),
    Kind("format", ("format", "shape", "device"), formats.run_device_part),
    Kind("winograd", ("kind", "input_shape", "output"), primitives.run_winograd),
    Kind("primitive", ("op", "inputs", "output"), primitives.run_primitive),
    Kind("local_work_size", ("gws",), selector.run_local_work_size),
    Kind("fb_io_b8_f8", ("batch", "input_elements"), selector.run_fb_io_b8_f8),
    Kind("convolution_padding", ("required_before",), selector.run_convolution_padding),
    Kind("weights", ("weights_layout", "kernel_layouts"), selector.run_weights),
    Kind("ranking", ("candidates", "chosen"), selector.run_ranking),
)


def kinds_of(vectors: list[dict[str, Any]]) -> list[Kind | None]:
    """The kind of each vector of one file."""
    return [next((kind for kind in KINDS if vector.keys() >= set(kind.keys)), None) for vector in vectors]
