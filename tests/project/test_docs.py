"""The examples in the manual and in docstrings run, and print what they show."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

from clref.layouts.catalog import FORMATS
from clref.layouts.views.format_table import COLUMNS, table_row
from clref.opencl_backend.selection import registry

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    ".".join(("clref", *path.relative_to(ROOT).with_suffix("").parts)).replace("clref.clref", "clref")
    for folder in ("clref", "layouts", "reference", "opencl_backend", "conformance")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text() and path.resolve() == path
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def in_a_checkout(run_cli, tmp_path):
    """A folder with the examples. Kernels that they register are forgotten afterwards."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    known = set(registry.KERNELS_BY_NAME)
    yield
    for name in set(registry.KERNELS_BY_NAME) - known:
        registry.unregister(name)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_python_examples(page, in_a_checkout):
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(test)
    assert attempted and not failed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_command_examples(page, in_a_checkout, run_cli, tmp_path):
    for example in re.split(
        r"^\$ ", "".join(blocks(page, "console")).replace("\\\n", ""), flags=re.MULTILINE
    )[1:]:
        command, _, shown = example.partition("\n")
        program, *words = shlex.split(command, comments=True)
        assert program == "clref"
        arguments = [
            match
            for word in words
            for match in (word.endswith(".npz") and sorted(Path().glob(word))) or [word]
        ]
        printed = run_cli(*arguments).output
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=FLAGS)
    assert attempted and not failed


def test_the_table_of_formats_is_the_generated_one():
    rows = [COLUMNS, ("---",) * len(COLUMNS), *map(table_row, FORMATS.values())]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert table in PAGES["formats.md"].read_text(), f"put this in docs/formats.md:\n{table}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page].read_text())
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []
    assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"].read_text()
