"""The page on the architecture names only what exists."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text()
FOLDERS = ("conformance", "layouts", "reference", "opencl_backend")


def test_every_path_exists():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", PAGE)
    assert len(paths) > 40
    assert [path for path in paths if not any((ROOT / top / path).exists() for top in ("", *FOLDERS))] == []


def test_every_type_is_in_its_module():
    rows = re.findall(r"(?m)^\| `([A-Z]\w+)` \| `([\w/.]+)` \|", PAGE)
    assert rows
    assert [name for name, path in rows if not re.search(rf"class {name}\b", (ROOT / path).read_text())] == []


def test_the_layers_are_those_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (layers,) = (each["layers"] for each in contracts if each.get("containers") == ["clref.conformance"])
    table = PAGE.partition("| Package | Job |")[2].partition("\n\n")[0]
    shown = [set(re.findall(r"`(\w+)", row.split("|")[1])) for row in table.splitlines()[2:]]
    assert shown == [set(layer.split(" | ")) for layer in reversed(layers)]
