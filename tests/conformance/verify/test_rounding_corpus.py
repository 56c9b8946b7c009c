"""With no tolerance given, kernels that round pass, and their subtly faulty twins fail."""

import runpy
import tomllib
from pathlib import Path

import pytest

from clref import verify
from clref.layouts.errors import DeviceError

FOLDER = Path(__file__).parent / "rounding"
TRUTHS = runpy.run_path(FOLDER / "truth.py")["TRUTHS"]
LAUNCHES = {
    "element": {"global_size": "M * N"},
    "row": {"global_size": "M"},
    "reduces": {"global_size": "M"},
    "group": {"global_size": "8 * M", "local_size": "8"},
}


def read_specs():
    for file, kernels in tomllib.loads((FOLDER / "corpus.toml").read_text()).items():
        for name, keys in kernels.items():
            source, target = keys.get("types", ("f32", "f32"))
            shape = "M, N" if keys["work"] in ("element", "row") else "M"
            spec = {
                "source": FOLDER / f"{file}.cl",
                "entry": name,
                "args": ["input0", "output", "int: N"],
                "expect": TRUTHS[name],
                "sizes": {"M": [1, 4], "N": [1, 40]},
                "input0": {"shape": "M, N", "dtype": source},
                "output": {"shape": shape, "dtype": target},
            }
            yield name, spec | LAUNCHES[keys["work"]]


SPECS = dict(read_specs())
RELAXED = "-cl-fast-relaxed-math"
ONE_CASE = {"sizes": {"M": 4, "N": 13}, "examples": 1}


def verdict(name, fault, **keys):
    settings = {"device": "emulator", "save_to": None, "shrink": 0, "jobs": 1}
    return verify(**SPECS[name] | settings | keys, defines={"FAULT": fault})


@pytest.mark.parametrize("name", SPECS)
def test_a_sound_kernel_passes(name):
    verdict(name, 0, **ONE_CASE).assert_passed()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (n % 4 > 0)) for n, name in enumerate(SPECS)]
)
def test_its_faulty_twin_fails(name):
    (failure,) = verdict(name, 1, sizes={"M": 8, "N": 29}, examples=1).total.failures
    assert failure.details["findings"], failure.text


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_no_seed_accuses_a_sound_kernel(name):
    for seed in range(1, 5):
        verdict(name, 0, examples=2, seed=seed).assert_passed()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow) for name in SPECS if "half" not in name]
)
def test_the_same_rule_judges_pocl(name):
    verdict(name, 0, device="pocl", **ONE_CASE).assert_passed()


@pytest.mark.intel
@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, "") for name in SPECS), *((name, RELAXED) for name in SPECS if "half" not in name)],
)
def test_the_same_rule_judges_intels_runtime(name, options):
    verdict(name, 0, device="intel", options=options, **ONE_CASE).assert_passed()


@pytest.mark.intel
@pytest.mark.parametrize("name", [name for name in SPECS if "half" in name])
def test_relaxed_half_on_intels_runtime_is_never_the_kernels_fault(name):
    # On some processors, the runtime cannot link its own native_exp in half.
    try:
        verdict(name, 0, device="intel", options=RELAXED, **ONE_CASE).assert_passed()
    except DeviceError as limit:
        assert "that it lacks itself" in str(limit)
