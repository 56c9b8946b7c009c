"""The shape of the source: class names are unique, and no imports run in a circle."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import grimp
import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("clref", "layouts", "reference", "opencl_backend", "conformance")


def shared_class_names(paths):
    homes = defaultdict(list)
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(f"{path}:{node.lineno}")
    return {name: places for name, places in homes.items() if len(places) > 1}


def import_circle(package):
    """The modules of one circle, or none. Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph(package, exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_two_classes_share_a_name():
    # Resolved, since clref/ holds links to the other folders.
    paths = {path.resolve() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}
    assert len(paths) > 100
    assert shared_class_names(sorted(paths)) == {}


def test_no_imports_run_in_a_circle():
    assert import_circle("clref") == []


def test_a_shared_class_name_is_seen(tmp_path):
    (tmp_path / "a.py").write_text("class Twin: ...\nclass Single: ...\n")
    (tmp_path / "b.py").write_text("def f():\n    class Twin: ...\n")
    assert list(shared_class_names(tmp_path.glob("*.py"))) == ["Twin"]


@pytest.mark.parametrize("opening", ["def f():", "if TYPE_CHECKING:"])
def test_a_hidden_circle_is_seen(opening, tmp_path, monkeypatch):
    package = tmp_path / "planted"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("import planted.b\n")
    (package / "b.py").write_text(f"from typing import TYPE_CHECKING\n{opening}\n    import planted.a\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(import_circle("planted")) == {"planted.a", "planted.b"}
