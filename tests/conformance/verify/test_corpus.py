"""Faulty kernels must get their cause, and their sound twins must pass."""

import tomllib
from pathlib import Path

import pytest

from clref.conformance.verify.runner import verify

HERE = Path(__file__).parent
USUAL = {
    "args": ["input0", "output"],
    "global_size": "X, Y, B * F",
    "expect": "truth.py:plus_one",
    "input0": {},
    "output": {},
}
WITHOUT_A_LINE = ("wrong launch size",)
QUICK_ON_A_DEVICE = (
    "partial_block-0",
    "partial_block-1",
    "stale_lanes-1",
    "discarded_read-1",
    "launch_size-1",
)
"""A pass, and each source of a cause: simulation, experiment, an observed fault and a refused launch."""


def kernels(folder, *marks):
    for name, keys in tomllib.loads((HERE / folder / "corpus.toml").read_text()).items():
        usual = {key: value for key, value in USUAL.items() if key != "expect" or "op" not in keys}
        for number, changes in enumerate([{"cause": None}, *keys.pop("faults")]):
            spec = {**usual, "source": f"{name}.cl", **keys, **changes}
            spec["defines"] = {**spec.get("defines", {}), "FAULT": number}
            yield pytest.param(folder, spec.pop("cause"), spec, id=f"{name}-{number}", marks=marks)


def on_both(cases):
    """A device builds every case of a run, which is slow."""
    for case in cases:
        marks = [] if case.id in QUICK_ON_A_DEVICE else [pytest.mark.slow]
        yield pytest.param(*case.values, "emulator", id=f"{case.id}-emulator")
        yield pytest.param(*case.values, "pocl", id=f"{case.id}-pocl", marks=marks)


def one_in_five_for_ci(cases):
    """Each takes a whole default run. CI judges every one of them on fewer cases, in the other tests here."""
    for number, case in enumerate(cases):
        marks = [pytest.mark.slow, pytest.mark.exhaustive] if number % 5 else [pytest.mark.slow]
        yield pytest.param(*case.values, id=case.id, marks=marks)


def judge(monkeypatch, folder, cause, spec, **effort):
    monkeypatch.chdir(HERE / folder)
    summary = verify(save_to=None, **spec, **effort)
    if cause is None:
        summary.assert_passed()
        return
    assert summary.verdict == "fail"
    (failure,) = summary.total.failures
    named = {failure.details["cause"], *(each["cause"] for each in failure.details["also_fits"])}
    assert named == set(cause.split(", ")), failure.text
    assert failure.details["locations"] or cause in WITHOUT_A_LINE, failure.text


@pytest.mark.parametrize(("folder", "cause", "spec", "device"), list(on_both(kernels("corpus"))))
def test_a_few_edge_cases_give_the_cause(monkeypatch, folder, cause, spec, device):
    judge(monkeypatch, folder, cause, spec, device=device, examples=6, shrink=0, jobs=1)


@pytest.mark.parametrize(
    ("folder", "cause", "spec"), list(one_in_five_for_ci([*kernels("corpus"), *kernels("styles")]))
)
def test_default_settings_give_the_cause(monkeypatch, folder, cause, spec):
    judge(monkeypatch, folder, cause, spec, device="emulator", jobs=1)


@pytest.mark.parametrize(("folder", "cause", "spec"), list(kernels("styles", pytest.mark.slow)))
def test_other_styles_give_the_cause_on_a_device(monkeypatch, folder, cause, spec):
    judge(monkeypatch, folder, cause, spec, device="pocl", examples=16, shrink=16, jobs=1)
