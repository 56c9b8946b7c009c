"""The kinds of known-answer vector, each told by the keys that it has."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clref.conformance.vectors import formats, primitives, selector
from clref.conformance.vectors.judging import Engines
from clref.layouts.catalog import CLDNN_FORMATS, NAMES_OF_2019


class Kind(NamedTuple):
    name: str
    keys: tuple[str, ...]
    run: Callable[[dict[str, Any], Engines], None]
    """Raises `Mismatch` if an answer differs."""


_LATER_FORMAT = Kind("later_format", ("format", "shape", "host"), formats.run_later_format)
_NAMES_IN_2019 = {NAMES_OF_2019.get(format.name, format.name) for format in CLDNN_FORMATS}

KINDS = (
    Kind("format", ("format", "shape", "host"), formats.run_format),
    Kind("format", ("format", "shape", "device"), formats.run_device_part),
    Kind("onednn_tag", ("tag", "dims"), formats.run_onednn_tag),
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
    later = _later_names({str(vector["format"]) for vector in vectors if _has_keys(vector, _LATER_FORMAT)})
    return [
        _LATER_FORMAT
        if _has_keys(vector, _LATER_FORMAT) and str(vector["format"]) in later
        else next((kind for kind in KINDS if _has_keys(vector, kind)), None)
        for vector in vectors
    ]


def _has_keys(vector: dict[str, Any], kind: Kind) -> bool:
    return vector.keys() >= set(kind.keys)


def _later_names(names: set[str]) -> set[str]:
    """Those of a file's format names whose host answers come from a release after 2019 R3.

    A name that 2019 R3 lacks gives such a release away. It speaks for the names that both have, such as
    bfyx, unless the file also has a name that only 2019 R3 used.
    """
    later = names - _NAMES_IN_2019
    return names if later and names.isdisjoint(NAMES_OF_2019.values()) else later
