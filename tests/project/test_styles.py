"""The kernels of docs/styles.md fail when a fault is planted. The page itself shows that they pass."""

import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROWS, IMAGE = "rows/rms_norm", "image/depthwise"
QUICK = ("--examples", 8, "--shrink", 0, "--jobs", 1)


@pytest.mark.parametrize("example", [ROWS, IMAGE])
def test_the_page_shows_the_spec(example):
    assert (ROOT / f"examples/{example}.toml").read_text() in (ROOT / "docs/styles.md").read_text()


@pytest.mark.parametrize(
    ("example", "right", "wrong", "words"),
    [
        (ROWS, "i1 * nb01", "i1 * 4 * ne00", "padding"),
        pytest.param(ROWS, "barrier(CLK_LOCAL_MEM_FENCE);", "", "in a race", marks=pytest.mark.slow),
        (IMAGE, "x >= 0 && x < input_shape.y", "x >= 0", "wrong"),
        pytest.param(IMAGE, "column >= global", "column > global", "writes texel", marks=pytest.mark.slow),
    ],
)
def test_a_planted_fault(cli, example, right, wrong, words):
    shutil.copytree(ROOT / "examples" / Path(example).parent, Path(example).parent)
    kernel = Path(f"{example}.cl")
    assert kernel.read_text().count(right) == 1
    kernel.write_text(kernel.read_text().replace(right, wrong))
    printed = cli("verify", f"{example}.toml", "--device", "emulator", *QUICK, "--json", status=1)
    (failure,) = json.loads(printed)["failures"]
    assert words in failure["message"]
    assert Path(failure["locations"][0]["file"]).name == kernel.name
