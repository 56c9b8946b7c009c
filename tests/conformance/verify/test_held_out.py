"""Kernels that were written after the rule for rounding was settled. docs/verdict.md has their score."""

import tomllib
from pathlib import Path

import pytest

from clref import verify

FOLDER = Path(__file__).parent / "held_out"
SPECS = tomllib.loads((FOLDER / "specs.toml").read_text())
ONE_CASE = {"sizes": {"Y": 8, "X": 37}, "examples": 1, "shrink": 0}

pytestmark = pytest.mark.slow


def verdict(label, name):
    kernel = {"source": FOLDER / f"{label}.cl", "entry": name, "expect": f"{FOLDER / 'truth.py'}:{name}"}
    return verify(**SPECS[label][name], **kernel, **ONE_CASE, device="emulator", save_to=None, jobs=1)


@pytest.mark.parametrize("name", SPECS["sound"])
def test_a_sound_kernel_passes(name):
    verdict("sound", name).assert_passed()


@pytest.mark.parametrize("name", SPECS["faulty"])
def test_a_faulty_kernel_fails_by_its_values(name):
    (failure,) = verdict("faulty", name).total.failures
    assert failure.details["largest_error"] and not failure.details["sanitizer"], failure.text
