"""examples/convolution: a sub-group kernel in f16 that leans on the stand-ins for clDNN's headers."""

import shutil
from pathlib import Path

import pytest

from clref import verify

EXAMPLE = Path(__file__).parents[3] / "examples" / "convolution"
SMALL = {"B": 1, "F": 17, "O": 17, "Y": 2, "X": 5}
QUICK = {"sizes": SMALL, "examples": 1, "shrink": 0, "jobs": 1, "save_to": None}


@pytest.mark.slow
def test_it_passes_with_the_default_settings(monkeypatch):
    monkeypatch.delenv("CLREF_DEVICE", raising=False)
    verify(EXAMPLE / "convolution.toml", save_to=None).assert_passed()


@pytest.mark.parametrize("device", ["emulator", pytest.param("intel", marks=pytest.mark.intel)])
def test_it_passes(device):
    verify(EXAMPLE / "convolution.toml", device=device, **QUICK).assert_passed()


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("of + lane < OUTPUT_FEATURE_NUM ? bias[of + lane] : 0", "bias[of + lane]", "read out of bounds"),
        pytest.param(
            "f + lane < INPUT0_FEATURE_NUM ? value : 0",
            "value",
            "spare lanes leak in",
            marks=pytest.mark.slow,
        ),
        pytest.param("tap + 8 * SLICE", "tap + 7 * SLICE", None, marks=pytest.mark.slow),
        pytest.param(" && x + p < OUTPUT_SIZE_X", "", None, marks=pytest.mark.slow),
    ],
)
def test_a_planted_fault_fails(tmp_path, right, wrong, cause):
    kernel = shutil.copytree(EXAMPLE, tmp_path / "copy") / "convolution.cl"
    assert right in kernel.read_text()
    kernel.write_text(kernel.read_text().replace(right, wrong))
    summary = verify(kernel.with_suffix(".toml"), device="emulator", **QUICK)
    assert summary.verdict == "fail"
    assert cause is None or summary.total.failures[0].details["cause"] == cause
