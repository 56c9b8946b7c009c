"""Cases that the first release saved, in version 1 of the format, still open, replay and draw."""

import json
import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CASES, KERNELS = HERE / "cases", HERE / "kernels"
RELEASED = tomllib.loads((HERE / "cases.toml").read_text())


def findings(report):
    """One line for each finding, and one for each of its samples."""
    lines = []
    for failure in report["failures"]:
        for each in failure.get("findings", []):
            lines.append("{tensor}: {count} {kind} at {extent}".format(**each))
            lines += ["{offset} {region}: {expected} -> {actual}".format(**slot) for slot in each["samples"]]
    return lines


def test_every_file_is_pinned():
    assert {path.stem for path in CASES.iterdir()} == set(RELEASED)


@pytest.mark.parametrize("name", RELEASED)
def test_opens_offline(name, run_cli):
    result, pinned = run_cli("replay", CASES / f"{name}.npz", "--offline", "--json"), RELEASED[name]
    report = json.loads(result.stdout)
    assert (result.exit_code, findings(report)) == (1, pinned["findings"])
    assert pinned["says"] in report["failures"][0]["message"]


@pytest.mark.parametrize("name", RELEASED)
def test_replays(name, run_cli):
    result = run_cli("replay", CASES / f"{name}.npz", "--json")
    assert result.exit_code == RELEASED[name]["status"], result.output
    if result.exit_code == 1:
        assert findings(json.loads(result.stdout)) == RELEASED[name]["findings"]


@pytest.mark.parametrize("name", RELEASED)
def test_draws(name, run_cli):
    result, pinned = run_cli("map", CASES / f"{name}.npz"), RELEASED[name]
    assert result.exit_code == (0 if "map" in pinned else 2)
    assert [text for text in pinned.get("map", []) if text not in result.stdout] == []


@pytest.mark.parametrize(
    ("name", "option", "path", "status"),
    [
        ("verify", "--source", HERE.parents[1] / "examples" / "seventeen" / "scale_fixed.cl", 0),
        ("verify_arguments", "--source", KERNELS / "arguments.cl", 1),  # The saved defines keep the fault.
        ("verify_arguments", "--spec", KERNELS / "arguments.toml", 0),
        ("verify_callable", "--spec", KERNELS / "callable_faulty.toml", 1),
        ("verify_callable", "--spec", KERNELS / "callable.toml", 0),
        ("verify_index_overflow", "--spec", KERNELS / "index_overflow.toml", 0),
        ("check", "--source", KERNELS / "arguments.cl", 2),
    ],
)
def test_replays_with_an_edited_kernel(name, option, path, status, run_cli):
    result = run_cli("replay", CASES / f"{name}.npz", option, path)
    assert result.exit_code == status, result.output


def test_the_saved_scalars_and_buffers_reach_a_mended_kernel(run_cli):
    Path("mended.cl").write_text((KERNELS / "arguments.cl").read_text().replace(" - FAULT", ""))
    assert run_cli("replay", CASES / "verify_arguments.npz", "--source", "mended.cl").exit_code == 0
