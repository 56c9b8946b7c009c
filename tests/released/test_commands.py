"""The flags and the JSON keys of the first release are still there. Additions are allowed."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import clref

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
RELEASED = tomllib.loads((HERE / "commands.toml").read_text())
QUICK = ("--examples", 2, "--shrink", 2, "--jobs", 1)
RUNS = {
    "check": ("check", "--plugin", HERE / "kernels" / "plugin.py", "--kernel", "copies_nothing", "--jobs", 1),
    "verify": ("verify", EXAMPLES / "seventeen" / "scale.toml", *QUICK),
    "replay": ("replay", HERE / "cases" / "verify.npz"),
    "replay_offline": ("replay", HERE / "cases" / "check.npz", "--offline"),
    "error": ("replay", "missing.npz"),
}
# The keys below these are data, such as the names of formats.
OPEN_ENDED = ("coverage", "sizes", "tensors", "not_run", "coordinate")


def flags(help_text):
    """Every spelling of every option, with "=" after it if it takes a value."""
    found, options = [], help_text.split("\nOptions:")[-1]
    for column in re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE):
        spellings, value = re.match(r"(-[\w-]+(?:(?:, | / )-[\w-]+)*)(.*)", column).groups()
        found += [f"{each}=" if value else each for each in re.split(", | / ", spellings)]
    return found


def key_paths(value, prefix=""):
    """The keys of a JSON value, as in "failures.findings.kind"."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            if key not in OPEN_ENDED:
                yield from key_paths(item, f"{prefix}{key}.")


def run_python(*args):
    """In a process of its own, so that no plugin stays registered."""
    paths = os.pathsep.join([str(Path(clref.__file__).parents[1]), *filter(None, sys.path)])
    environment = {**os.environ, "PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", *map(str, args)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_flags(command, run_cli):
    result = run_cli(*command.split()[1:], "--help")
    assert result.exit_code == 0
    assert set(RELEASED["flags"][command].split()) <= set(flags(result.stdout))


@pytest.mark.parametrize("name", RUNS)
def test_json_keys(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result, pinned = run_python("clref", *RUNS[name], "--json"), RELEASED["json"][name]
    assert result.returncode == pinned["status"], result.stderr
    assert set(pinned["keys"].split()) <= set(key_paths(json.loads(result.stdout)))


def test_the_options_and_fixtures_of_the_pytest_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pytest_with_plugin, pinned = ("pytest", "-p", "clref.pytest_plugin"), RELEASED["pytest"]
    usage = run_python(*pytest_with_plugin, "--help").stdout
    assert set(pinned["flags"].split()) <= set(flags(usage))
    assert set(pinned["ini"].split()) <= set(usage.split())
    assert set(pinned["fixtures"].split()) <= set(
        run_python(*pytest_with_plugin, "--fixtures").stdout.split()
    )
