"""What a kernel may ask of its inputs: weights in its own layout, and padding for a window's margin."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from clref.layouts.dtypes import DataType
from clref.layouts.errors import InputError
from clref.layouts.format import Format
from clref.layouts.format_lookup import find_format
from clref.layouts.layout import Layout
from clref.layouts.ops.fully_connected import terms_of
from clref.layouts.ops.reorder import folded
from clref.opencl_backend.runtime.description import DeviceDescription
from clref.opencl_backend.runtime.memory import image_obstacle

# Without padding, these 4-D formats are the same bytes as the 2-D ones.
_STANDS_IN_FOR = {"iyxo": "io", "oiyx": "oi", "fyxb": "fb", "bfyx": "bf"}


class Terms(NamedTuple):
    """On what terms a kernel takes one of its inputs."""

    verdict: Literal["keep", "reorder", "decline"]
    layout: Layout
    reason: str = ""


def is_listed(layout: Layout, formats: Sequence[str] | None) -> bool:
    if formats is None or layout.format in map(find_format, formats):
        return True
    return not layout.is_padded and _STANDS_IN_FOR.get(layout.format.name) in formats


def negotiate_weights(
    weights: Layout,
    wanted: DataType,
    formats: Sequence[str] | None,
    device: DeviceDescription,
    different_types: bool = False,
    may_reorder: bool = True,
    as_cldnn: bool = False,
    may_be_padded: bool = True,
) -> Terms:
    """Keep the weights, reorder them to the first of `formats` and the wanted type, or decline.

    Every listed image must fit by clDNN's figure, even if the present layout would do. That figure is not
    the size of the pixels that are written, so the image that is used must also fit by its true size.
    clDNN's reorder also applies the Winograd transform, which here is an op of its own. `as_cldnn` gives
    clDNN's answer on both points.
    """
    for format in map(find_format, formats or ()):
        if format.image and (obstacle := image_obstacle(_cldnn_image_size(weights, format), device)):
            return Terms("decline", weights, f"{format}: {obstacle}")
    fits = is_listed(weights, formats) and (may_be_padded or not weights.is_padded)
    if fits and (different_types or weights.dtype is wanted):
        terms = Terms("keep", weights)
    else:
        target = find_format(formats[0]) if formats else weights.format
        is_transformed = as_cldnn and weights.shape[2:] == (3, 3) and dict(target.fixed).get("y") == 3
        shape = (*weights.shape[:3], dict(target.fixed)["x"]) if is_transformed else weights.shape
        terms = reordered(weights.replace(shape=shape), wanted, target, may_reorder, "weights")
    image = terms.layout.image
    if not as_cldnn and image and terms.verdict != "decline" and (obstacle := image_obstacle(image, device)):
        return Terms("decline", weights, f"{terms.layout.format}: {obstacle}")
    return terms


def reordered(source: Layout, dtype: DataType, format: Format | str, allowed: bool, role: str) -> Terms:
    """`source` in another type and format and without padding, if that is allowed and has a meaning."""
    format = find_format(format)
    if not allowed:
        return Terms("decline", source, f"needs its {role} as {dtype} {format}, and reordering is off")
    try:
        return Terms("reorder", Layout(dtype, format, folded(source, format)))
    except InputError as error:
        return Terms("decline", source, f"cannot reorder its {role}: {error}")


def _cldnn_image_size(weights: Layout, format: Format) -> tuple[int, int]:
    outputs, inputs, y, x = map(weights.extent, "bfyx")
    if not format.fixed:
        return outputs, terms_of(weights)
    # A Winograd image: each 3 taps become 8 components, along its rows or along its columns.
    assert format.image
    if any(digit.axes == "x" for digit in format.digits[: format.image.row_digits]):
        return outputs * y, 8 * inputs * x // 3
    return 8 * outputs * x * y // 3, inputs


def negotiate_padding(
    source: Layout, before: Sequence[int], after: Sequence[int], may_reorder: bool, as_cldnn: bool = False
) -> Terms:
    """Keep an input whose padding holds these (y, x) margins as zeros, or ask for exactly those margins.

    clDNN looks at the fill value only when there is a margin before the data, and so reads a wrong value
    from a margin that lies only after it. `as_cldnn` reproduces that.
    """
    lower, upper = (dict(zip("yx", margin, strict=True)) for margin in (before, after))
    enough = all(source.padding(a)[0] >= lower[a] and source.padding(a)[1] >= upper[a] for a in "yx")
    is_read = any(before) or (any(after) and not as_cldnn)
    # A margin of -0 can change the sign of a sum.
    is_zero = source.fill == 0 and (as_cldnn or repr(source.fill) != "-0.0")
    if enough and (is_zero or not is_read):
        return Terms("keep", source)
    padded = source.with_padding(lower, upper, fill=0)
    if may_reorder:
        return Terms("reorder", padded)
    return Terms("decline", padded, f"needs its input as {padded}, and reordering is off")
