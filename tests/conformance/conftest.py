import json
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def story(tmp_path, monkeypatch):
    """The current folder, with a copy of examples/seventeen."""
    shutil.copytree(ROOT / "examples" / "seventeen", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def flat(tmp_path, monkeypatch):
    """The keys of a quick run of a kernel that has `body`, with `i` for its id, and must copy its input."""
    monkeypatch.chdir(tmp_path)

    def keys(
        body="out[i] = in[i];", head="", parameters="__global const float *in, __global float *out", **more
    ):
        lines = [head, f"__kernel void k({parameters})", "{", "const size_t i = get_global_id(0);", body, "}"]
        Path("k.cl").write_text("\n".join(lines))
        usual = {
            "source": "k.cl",
            "args": ["input0", "output"],
            "global_size": "B * F * Y * X",
            "expect": lambda x: x,
        }
        return usual | {"input0": {}, "output": {}, "examples": 1, "shrink": 0, "jobs": 1} | more

    return keys


@pytest.fixture
def cli_json(run_cli):
    def run(*args):
        result = run_cli(*args, "--json")
        return result.exit_code, json.loads(result.stdout)

    return run
