"""Kernels that were written after the rule for rounding was settled. docs/verdict.md has their score."""

import tomllib
from pathlib import Path

import pytest

from clref import verify

FOLDER = Path(__file__).parent / "held_out"
SPECS = tomllib.loads((FOLDER / "specs.toml").read_text())
ONE_CASE = {"sizes": {"Y": 8, "X": 37}, "examples": 1, "shrink": 0}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("device", ["emulator", pytest.param("intel", marks=pytest.mark.intel)]),
]


def verdict(label, name, device):
    kernel = {"source": FOLDER / f"{label}.cl", "entry": name, "expect": f"{FOLDER / 'truth.py'}:{name}"}
    keys = SPECS[label][name] | kernel | ONE_CASE
    return verify(**keys, options="-cl-std=CL3.0", device=device, save_to=None, jobs=1)


@pytest.mark.parametrize("name", SPECS["sound"])
def test_a_sound_kernel_passes(name, device):
    verdict("sound", name, device).assert_passed()


@pytest.mark.parametrize("name", SPECS["faulty"])
def test_a_faulty_kernel_fails_by_its_values(name, device):
    (failure,) = verdict("faulty", name, device).total.failures
    assert failure.details["largest_error"] and not failure.details["sanitizer"], failure.text
