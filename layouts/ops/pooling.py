"""pooling: the maximum or the average of a sliding window."""

from dataclasses import dataclass

from clref.layouts.dtypes import BYTES, FLOATS
from clref.layouts.errors import InputError
from clref.layouts.integers import ceil_div
from clref.layouts.layout import Layout
from clref.layouts.ops.parameters import one_of, places, spatial
from clref.layouts.ops.window import Slide, Windowed
from clref.layouts.problem import Inputs

POOLING_MODES = ("max", "average", "average_no_padding")


@dataclass(frozen=True, kw_only=True)
class Pooling(Windowed):
    """A window of `size` over (y, x) or (z, y, x). The output's size rounds up, unless it is given.

    A negative `input_offset` is padding on both sides. "average" counts the taps in that padding, but not
    those beyond it; "average_no_padding" counts only the taps on the input.
    """

    name = "pooling"
    takes_z = True

    mode: str = "max"
    size: tuple[int, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.mode, "pooling mode", POOLING_MODES)
        self._normalise(size=spatial(self.size, "size", 1, with_z=True))

    def slides(self, source: Layout) -> list[Slide]:
        """The window along each of the last three axes. On one that it does not cover, it has one tap."""
        # An output size of 0 stands for the usual one.
        given = (self.output_size or (0, 0), self.size, self.stride, self.dilation, self.input_offset)
        places("zyx"[-max(map(len, given)) :], source, "the pooling window")
        triples = [(unit, *values)[-3:] for unit, values in zip((0, 1, 1, 1, 0), given, strict=True)]
        slides = map(Slide, source.shape[-3:], *triples)
        return [slide._replace(outputs=slide.outputs or _rounded_up(slide)) for slide in slides]

    def counted_margin(self, slide: Slide) -> int:
        """How far off the input a tap still counts towards the divisor."""
        return max(0, -slide.offset) if self.mode == "average" else 0

    def output_shape(self, inputs: Inputs) -> tuple[int, ...]:
        source = inputs["input"]
        self.require_dtype("input", source, FLOATS + BYTES)
        slides = self.slides(source)
        for axis, slide in zip(source.axes[-3:], slides, strict=True):
            if (empty := _first_empty(slide)) is not None:
                raise InputError(
                    f"the pooling window of output {axis}={empty} holds no element of {source}; "
                    "reduce input_offset, dilation or output_size"
                )
        return *source.shape[:-3], *(slide.outputs for slide in slides)


def _rounded_up(slide: Slide) -> int:
    room = slide.extent - 2 * slide.offset - (slide.taps - 1) * slide.dilation - 1
    starting_in_time = ceil_div(slide.extent - slide.offset, slide.stride)
    return max(1, min(ceil_div(room, slide.stride) + 1, starting_in_time))


def _first_empty(slide: Slide) -> int | None:
    """The first output whose taps all miss the input."""
    before = max(0, min(slide.outputs, ceil_div(-slide.offset, slide.stride)))
    # Windows that start before the input can step over it. But if the first extent + 1 of them hit it,
    # two first do so at the same element, and the pattern repeats from there.
    taps = slide._replace(outputs=min(before, slide.extent + 1)).taps_within(0, slide.extent)
    if not taps.all():
        return int(taps.argmin())
    past = max(0, ceil_div(slide.extent - slide.offset, slide.stride))
    return past if past < slide.outputs else None
