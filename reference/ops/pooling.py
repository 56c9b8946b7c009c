"""pooling. An average is one f32 sum over its taps in ascending order, and one division."""

import functools
import itertools

import numpy as np

from clref.layouts.arithmetic import Arithmetic
from clref.layouts.dtypes import Array, Arrays
from clref.layouts.ops.pooling import Pooling
from clref.layouts.ops.window import Slide
from clref.layouts.problem import Problem
from clref.reference.conversion import round_half_away
from clref.reference.elementary import maximum
from clref.reference.ops.elementwise import widened
from clref.reference.ops.window import overlap


def pooling(problem: Problem[Pooling], arrays: Arrays, arithmetic: Arithmetic) -> Array:
    op, source, slides = problem.op, widened(arrays["input"], arithmetic), problem.op.slides(problem.input)
    combine, start = (maximum, np.nan) if op.mode == "max" else (np.add, 0)
    result = np.full(problem.output.shape, start, source.dtype)
    for tap in itertools.product(*([overlap(slide, j) for j in _useful_taps(slide)] for slide in slides)):
        outputs, inputs = zip(*tap, strict=True)
        result[..., *outputs] = combine(result[..., *outputs], source[..., *inputs])
    if op.mode == "max":
        return result
    margins = map(op.counted_margin, slides)
    counts = [slide.taps_within(-m, slide.extent + m) for slide, m in zip(slides, margins, strict=True)]
    result /= functools.reduce(np.multiply.outer, [widened(count, arithmetic) for count in counts])
    return result if problem.output.dtype.is_float else round_half_away(result)


def _useful_taps(slide: Slide) -> range:
    """Leaves out the first and last taps, where those are off the input for every output."""
    last_origin = slide.offset + (slide.outputs - 1) * slide.stride
    end = -((slide.offset - slide.extent) // slide.dilation)
    return range(max(0, -(last_origin // slide.dilation)), min(slide.taps, end))
