"""Saved cases, from the command line and under pytest."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import clref
from clref.conformance.core import archive
from clref.layouts.errors import DeviceError

QUICK = ("--examples", 2, "--shrink", 0, "--jobs", 1)


@pytest.fixture
def saved(story, cli_json):
    status, report = cli_json("verify", "scale.toml", *QUICK, "--junit", "report.xml")
    assert (status, report["verdict"], report["passed"], report["failed"]) == (1, "fail", 1, 1)
    return Path(report["failures"][0]["case"])


def run_pytest(*args):
    """With the plugin loaded by name, whether or not clref is installed."""
    paths = os.pathsep.join([str(Path(clref.__file__).parents[1]), *filter(None, sys.path)])
    environment = {**os.environ, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "clref.pytest_plugin", *args]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stdout


def test_replay_with_the_saved_or_an_edited_kernel(saved, run_cli):
    assert "partial block skipped" in ElementTree.parse("report.xml").find(".//failure").text
    Path("scale.cl").unlink()
    Path("truth.py").write_text("raise SystemExit")
    result = run_cli("replay", saved)
    assert result.exit_code == 1
    assert "never written, at b=0..1 f=16" in result.stdout
    assert run_cli("replay", saved, "--source", "scale_fixed.cl").exit_code == 0
    assert run_cli("replay", saved, "--spec", "scale_fixed.toml").exit_code == 0


def test_without_a_device_the_saved_difference_is_shown(saved, run_cli, monkeypatch):
    def no_device(spec):
        raise DeviceError("no OpenCL device was found")

    assert archive.load(saved).findings()[0].kind == "never written"
    monkeypatch.setenv("CLREF_DEVICE", "pocl")
    monkeypatch.setattr("clref.conformance.executors.routes.find_device", no_device)
    for options, status in ((["--offline"], 1), ([], 3), (["--source", "scale_fixed.cl"], 3)):
        result = run_cli("replay", saved, *options)
        assert result.exit_code == status
        assert "never written, at b=0..1 f=16" in result.stdout
        assert "cause: partial block skipped" in result.stdout


def test_a_damaged_case_gets_a_clear_error(saved, run_cli):
    whole = archive.load(saved)
    Path("cut.npz").write_bytes(saved.read_bytes()[:-99])
    program = whole.description["program"]
    program = {**program, "launches": [{**program["launches"][0], "arguments": [["tensor", "nothing"]]}]}
    damaged = [
        archive.Archive({**whole.description, "program": program}, whole.arrays).save(Path(), "launch"),
        archive.Archive(whole.description, {**whole.arrays, "values_output": np.zeros(1)}).save(
            Path(), "values"
        ),
    ]
    for path in ("cut.npz", *damaged):
        result = run_cli("replay", path, "--json")
        assert result.exit_code == 2
        assert "is damaged" in json.loads(result.stdout)["error"]


@pytest.mark.slow
def test_the_plugin_under_xdist(saved):
    shutil.copytree(saved.parent, "regressions")
    shutil.copy("scale_fixed.cl", "scale.cl")
    Path("scale_fixed.cl").write_text(Path("scale.cl").read_text().replace("2.0f", "3.0f"))
    Path("checks").mkdir()
    Path("checks/test_kernels.py").write_text(
        "from clref.pytest_plugin import spec_test\n"
        "test_right = spec_test('../scale.toml')\n"
        "test_wrong = spec_test('../scale_fixed.toml', shrink=0)\n"
        "def test_device(clref_device):\n    assert clref_device.queue\n"
    )
    Path("pytest.ini").write_text("[pytest]\ntestpaths = checks\nclref_cases = regressions\n")
    output = run_pytest("-p", "xdist.plugin", "-n", "1", "--clref-examples", "1", "--clref-save-to", "new")
    assert "1 failed, 3 passed" in output
    assert "replay: clref replay new" in output


def test_the_plugin_is_idle_until_it_is_used(story):
    Path("test_idle.py").write_text(
        "import sys\ndef test_idle():\n    assert not {'numpy', 'clref.layouts'} & set(sys.modules)\n"
    )
    assert "1 passed" in run_pytest()
