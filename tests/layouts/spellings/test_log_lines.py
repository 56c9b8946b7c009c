"""Each tensor of a log line gets its own sizes, or a refusal that says what is missing."""

import json
from pathlib import Path

import pytest

from clref import Error, Layout
from clref.layouts.notation import read_fields

LINES = json.loads((Path(__file__).parent / "samples" / "log_lines.json").read_text())


def each_of(key):
    return [
        pytest.param(line["text"], tensor, answer, id=f"{number}-{tensor}")
        for number, line in enumerate(LINES)
        for tensor, answer in line.get(key, {}).items()
    ]


@pytest.mark.parametrize(("text", "tensor", "right"), each_of("layouts"))
def test_sizes_that_follow_from_the_line(text, tensor, right):
    assert Layout(**vars(read_fields(text, tensor))) == Layout.parse(right)


@pytest.mark.parametrize(("text", "tensor", "message"), each_of("refused"))
def test_what_the_line_leaves_open_is_refused(text, tensor, message):
    with pytest.raises(Error, match=message):
        Layout(**vars(read_fields(text, tensor)))
