"""Known offsets: the host module against `host`; the layouts and both engines against `device`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clref.conformance.vectors.assertions import Engines, NotModelled, expect, expect_array, sha256
from clref.layouts.cldnn.host import HostLayout
from clref.layouts.dtypes import Array
from clref.layouts.layout import Layout
from clref.reference.packing import to_bytes


def run_format(vector: dict[str, Any], engines: Engines) -> None:
    run_host_part(vector)
    if "device" in vector:
        run_device_part(vector, engines)
        if "equals_host_offsets" in vector["device"]:
            _check_flags(Layout(*_arguments(vector)), vector["device"])


def run_later_format(vector: dict[str, Any], engines: Engines) -> None:
    """A vector from a release after 2019 R3, whose host answers are recorded but not modelled."""
    if "device" not in vector:
        raise NotModelled("it has only host answers, and those of releases after 2019 R3 are not modelled")
    run_device_part(vector, engines)


def run_onednn_tag(vector: dict[str, Any], engines: Engines) -> None:
    layout = Layout("f32", vector["tag"], vector["dims"])
    offsets = layout.offsets()
    expect("size", layout.size_elements, vector["size"])
    expect("digest of the offsets", sha256(offsets), vector["offsets_sha256"])
    check_placement(layout, offsets, engines)


def run_host_part(vector: dict[str, Any]) -> None:
    host, known = HostLayout(*_arguments(vector)), vector["host"]
    expect("host linear size", host.linear_size, known["linear_size"])
    expect("host bytes", host.bytes_count, known["bytes"])
    expect("host count", host.count, known["count"])
    expect("host pitches", {axis: host.pitches[axis] for axis in known["pitches"]}, known["pitches"])
    for coordinate, offset in known["offset_samples"]:
        expect(f"host offset of {coordinate}", host.linear_offset(**coordinate), offset)


def run_device_part(vector: dict[str, Any], engines: Engines) -> None:
    layout, known = Layout(*_arguments(vector)), vector["device"]
    expect("axes", layout.axes, known["order"])
    for coordinate, offset in known["samples"]:
        expect(f"offset of {coordinate}", layout.offset(**coordinate), offset)
        expect(f"what lies at {offset}", tuple(layout.locate(offset)), ("data", coordinate))
    offsets = layout.offsets()
    expect("digest of the offsets", sha256(offsets), known["offsets_sha256"])
    expect("largest offset", int(offsets.max()), known["max_offset"])
    if "offsets" in known:
        expect_array("offsets", offsets.ravel(), np.array(known["offsets"], np.int64))
    if "image" in known:
        size = tuple(known["image"][name] for name in ("width", "height", "channels"))
        expect("image width, height and channels", layout.image and tuple(layout.image), size)
    check_placement(layout, offsets, engines)


def check_placement(layout: Layout, offsets: Array, engines: Engines) -> None:
    """Each engine must write every element to its known offset, and read it back from there."""
    for values in _labellings(layout):
        slots = np.zeros(layout.size_slots, layout.dtype.unsigned)
        slots[offsets] = layout.dtype.encode(values)
        raw = to_bytes(slots, layout)
        for name, engine in engines.each():
            expect_array(f"bytes that {name} writes", engine.tensor(values, layout).raw(), raw)
            expect_array(f"values that {name} reads", engine.from_bytes(raw, layout).numpy(), values)


def _labellings(layout: Layout) -> Iterator[Array]:
    """Arrays that together give each element a label of its own, however narrow the type."""
    labels = np.arange(1, layout.count + 1).reshape(layout.shape)
    width = min(layout.dtype.size_bits, 32)
    for shift in range(0, layout.count.bit_length(), width):
        bits = (labels >> shift) & (2**width - 1)
        yield layout.dtype.decode(bits.astype(layout.dtype.unsigned))


def _check_flags(layout: Layout, known: dict[str, Any]) -> None:
    host, offsets = HostLayout.of(layout), layout.offsets()
    coordinates = dict(zip(layout.axes, np.indices(layout.shape, sparse=True), strict=True))
    claimed = host.linear_offset_unchecked(coordinates)
    expect("whether the host's offsets agree", bool(np.all(claimed == offsets)), known["equals_host_offsets"])
    fits = int(offsets.max()) * layout.dtype.size_bits < host.bytes_count * 8
    expect("whether the data fits the host's size", fits, known["fits_host_size"])


def _arguments(vector: dict[str, Any]) -> tuple[str, str, Any, Any, Any]:
    return vector["dtype"], vector["format"], vector["shape"], vector.get("lower"), vector.get("upper")
