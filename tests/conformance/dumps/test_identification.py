import json
import random
from pathlib import Path

import numpy as np
import pytest

from clref import Layout, pack, unpack
from clref.conformance.dumps import identification
from clref.conformance.dumps.identification import identify
from clref.layouts.dtypes import CLDNN_TYPES
from clref.layouts.format_lookup import known_formats

DUMPS = Path(__file__).parent / "samples"
DATA_FORMATS = [f for f in known_formats() if (f.kind, f.axes, f.least_rank) == ("data", "bfyx", None)]
TRUTH = np.random.default_rng(0).normal(size=(2, 17, 3, 5)).astype(np.float32)


# Not Hypothesis, which is drawn to a tensor of one bit. More layouts hold that than a search lists.
@pytest.mark.parametrize("seed", range(40))
def test_recovers_random_layouts(seed):
    pick = random.Random(seed)
    format = pick.choice(DATA_FORMATS)
    shape = {axis: pick.randint(1, most) for axis, most in zip("bfyx", (5, 40, 6, 9), strict=True)}
    sides = [{axis: pick.randint(0, 3) for axis in "yx"} for _ in range(2)]
    dtype = CLDNN_TYPES[seed % len(CLDNN_TYPES)]
    layout = Layout(dtype, format, shape | dict(format.fixed), *sides)
    values = np.random.default_rng(seed).integers(1, 120, layout.shape)
    truth = (values % 2 * 2 - 1 if dtype.is_sign else values).astype(dtype.numpy)
    buffer = pack(truth, layout.replace(fill=pick.choice([0, -1])))
    result = identify(buffer, truth)
    assert layout in result.matches
    assert all(np.array_equal(unpack(buffer, match), truth) for match in result.matches)


def test_a_search_that_too_many_layouts_fit_says_that_it_stopped(monkeypatch):
    monkeypatch.setattr(identification, "MAX_CANDIDATES", 20)
    truth = np.full((1, 1, 1, 1), -1, np.int8)
    result = identify(pack(truth, "bin:ybfx:1x1x1x1:y=3,x=1+0"), truth)
    assert "the search stopped after 20 layouts" in result.notes[0]


def test_ties_are_shown_as_ties(cli):
    np.save("truth.npy", TRUTH[:, :16])
    pack(TRUTH[:, :16], "f32:b_fs_yx_fsv16:2x16x3x5").tofile("raw")
    output = cli("identify", "raw", "--truth", "truth.npy")
    assert output.count("=1") == 2 and "same bytes" in output
    report = json.loads(cli("identify", "raw", "--truth", "truth.npy", "--json"))
    assert report["matches"] == ["f32:byxf:2x16x3x5", "f32:b_fs_yx_fsv16:2x16x3x5"]


@pytest.mark.parametrize("order", [(0, 1, 3, 2), (1, 0, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)])
@pytest.mark.parametrize("format", ["b_fs_yx_fsv16", "bfyx"])
def test_exchanged_axes(order, format):
    stored = Layout("f32", format, TRUTH.transpose(order).shape, {"x": 1}, {"y": 2})
    buffer = pack(TRUTH.transpose(order), stored)
    result = identify(buffer, TRUTH)
    assert np.array_equal(unpack(buffer, str(result.matches[0])), TRUTH)
    assert np.array_equal(result.matches[0].offsets().transpose(order), stored.offsets())
    assert (f"{stored} with y and x exchanged" in str(result)) == (order == (0, 1, 3, 2))


@pytest.mark.parametrize(
    ("layout", "tail", "remark"),
    [
        ("f16:byxf:2x17x3x5", 0, "rounded to f16"),
        ("f32:fs_b_yx_fsv32:2x17x3x5:x=1", 77, "77 bytes are left over"),
        ("f32:b_fs_yx_fsv16:2x17x3x5:f=32+15", 0, "one layout"),
        ("f32:b_fs_zyx_fsv16:2x17x3x5x1:z=1+0", 0, "exactly"),
    ],
)
def test_other_types_tails_and_paddings(layout, tail, remark):
    layout = Layout.parse(layout)
    truth = TRUTH.reshape(layout.shape)
    buffer = pack(truth.astype(layout.dtype.numpy), layout).tobytes() + bytes(tail)
    result = identify(buffer, truth, max_padding=1)
    assert layout in result.matches and remark in str(result)


@pytest.mark.parametrize(
    "noise", [1e-4 * TRUTH, (TRUTH.max() == TRUTH).astype(np.float32)], ids=["close", "one off"]
)
def test_a_near_match_is_ranked_but_is_no_match(noise):
    layout = Layout.parse("f32:b_fs_yx_fsv4:2x17x3x5:y=1")
    result = identify(pack(TRUTH + noise, layout), TRUTH, max_padding=1)
    assert (result.verdict, result.matches, result.candidates[0].layout) == ("fail", [], layout)


def test_unrelated_and_empty_data_match_nothing(cli):
    np.save("truth.npy", TRUTH)
    np.save("zeros.npy", 0 * TRUTH[:1, :2])
    np.zeros(960, np.float32).tofile("raw")
    output = cli("identify", "raw", "--truth", "truth.npy", "--max-padding", 1, "--json", status=1)
    assert json.loads(output)["candidates"] == []
    np.zeros(30, np.float32).tofile("raw")
    assert "all zero" in cli("identify", "raw", "--truth", "zeros.npy", status=3)


def test_the_hidden_padding_of_a_raw_text_dump(cli):
    output = cli("identify", DUMPS / "raw_hidden_padding.txt", "--truth", DUMPS / "four_numbers.txt")
    assert "f32:b_fs_yx_fsv16:2x17x2x3:y=1+0,x=1" in output
