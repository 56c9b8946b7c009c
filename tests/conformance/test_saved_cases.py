import json
from pathlib import Path

import numpy as np
import pytest

from clref.conformance.core import archive

# Saved with version 1 of the format, from a reorder whose last channel was never written.
VERSION_1 = Path(__file__).parents[1] / "released" / "cases" / "check.npz"


def rewritten(path, description=None, **arrays):
    with np.load(VERSION_1) as file:
        content = dict(file)
    text = json.dumps(json.loads(content["description"].tobytes()) | (description or {}))
    content |= {"description": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(path, **{name: array for name, array in content.items() if array is not None})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: None, "no file"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(VERSION_1.read_bytes()[:-40]), "damaged"),
        (
            lambda path: path.write_bytes(VERSION_1.read_bytes().replace(b"PK\x03\x04", b"PK\x03\x05")),
            "damaged",
        ),
        (lambda path: np.savez(path, values=np.ones(3)), "not a saved case"),
        (lambda path: rewritten(path, before_input=None), "lacks 'before_input'"),
        (lambda path: rewritten(path, before_input=np.zeros(3, np.uint8)), "before_input is not"),
        (lambda path: rewritten(path, extra=np.array([print], object)), "pickle"),
        (lambda path: rewritten(path, {"version": 3}), "version 3"),
        (lambda path: rewritten(path, {"kind": "other"}), "unknown kind"),
        (lambda path: rewritten(path, {"params": {"mode": 1}}), "damaged"),
    ],
)
def test_damaged_cases_get_one_clear_line(damage, message, run_cli, tmp_path):
    damage(tmp_path / "case.npz")
    result = run_cli("replay", "case.npz")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_a_save_that_fails_leaves_nothing_behind(tmp_path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space")

    saved = archive.load(VERSION_1)
    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="no space"):
        saved.save(tmp_path, "case")
    assert not list(tmp_path.iterdir())
