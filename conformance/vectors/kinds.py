"""The kinds of known-answer vector, each told by the keys that it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clref.conformance.vectors import formats, primitives, selector, tensor_cores
from clref.conformance.vectors.assertions import Engines
from clref.layouts.catalog import CLDNN_FORMATS, name_of_2019


class VectorKind(NamedTuple):
    name: str
    keys: tuple[str, ...]
    run: Callable[[dict[str, Any], Engines], None]
    """Raises `WrongAnswer` if an answer differs."""


KNOWN_OFFSETS = VectorKind("format", ("format", "shape", "device"), formats.run_device_part)
LATER_FORMAT = VectorKind("later_format", ("format", "shape", "host"), formats.run_later_format)
_NAMES_IN_2019 = set(map(name_of_2019, CLDNN_FORMATS))

KINDS = (
    VectorKind("format", ("format", "shape", "host"), formats.run_format),
    KNOWN_OFFSETS,
    VectorKind("onednn_tag", ("tag", "dims"), formats.run_onednn_tag),
    VectorKind("winograd", ("kind", "input_shape", "output"), primitives.run_winograd),
    VectorKind("primitive", ("op", "inputs", "output"), primitives.run_primitive),
    VectorKind("definition", ("op", "given", "known"), primitives.run_definition),
    VectorKind("tensor_core", ("unit", "a", "b", "c", "d"), tensor_cores.run_step),
    VectorKind("local_work_size", ("gws",), selector.run_local_work_size),
    VectorKind("fb_io_b8_f8", ("batch", "input_elements"), selector.run_fb_io_b8_f8),
    VectorKind("convolution_padding", ("required_before",), selector.run_convolution_padding),
    VectorKind("weights", ("weights_layout", "kernel_layouts"), selector.run_weights),
    VectorKind("ranking", ("candidates", "chosen"), selector.run_ranking),
)


def kind_of(vector: Any) -> VectorKind | None:
    keys = vector.keys() if isinstance(vector, dict) else set()
    # A name that 2019 R3 lacks gives away a later release, and with it other host answers.
    if keys >= set(LATER_FORMAT.keys) and str(vector["format"]) not in _NAMES_IN_2019:
        return LATER_FORMAT
    return next((kind for kind in KINDS if keys >= set(kind.keys)), None)
