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


def command_examples(page):
    """Each command, its output, and its exit status: 0, unless `$ echo $?` follows and shows another."""
    text = "".join(blocks(page, "console")).replace("\\\n", "")
    for example in re.split(r"^\$ (?!echo)", text, flags=re.MULTILINE)[1:]:
        command, _, rest = example.partition("\n")
        shown, _, status = rest.partition("$ echo $?\n")
        yield command, shown, int(status or 0)


def matches(shown, printed):
    """A line of only "..." stands for any lines. Elsewhere the dots stand for a part of their own line."""

    def lines(text):
        return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]

    pattern = [
        r"(?:.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("...")))
        for line in lines(shown)
    ]
    return bool(re.fullmatch("".join(pattern), "".join(lines(printed))))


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
    for command, shown, status in command_examples(page):
        program, *words = shlex.split(command, comments=True)
        assert program == "clref"
        arguments = [
            match
            for word in words
            for match in (word.endswith(".npz") and sorted(Path().glob(word))) or [word]
        ]
        result = run_cli(*arguments)
        assert matches(shown, result.output), f"$ {command}\n{result.output}"
        assert result.exit_code == status, f"$ {command}\nShow a status other than 0 with `$ echo $?`."


@pytest.mark.parametrize(
    ("shown", "is_match"),
    [
        ("a ...\n...\nc  3", True),
        ("...\na 1\nb 2\n\nc 3\n...", True),
        ("a ... 2\nc 3", False),
        ("a 1\nb 2", False),
        ("...\n2\nc 3", False),
    ],
)
def test_dots_within_a_line_hide_no_other_line(shown, is_match):
    assert matches(shown, "a 1\nb 2\nc 3\n") == is_match


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=FLAGS)
    assert attempted and not failed


@pytest.mark.parametrize(("language", "files"), [("toml", "*.toml"), ("python", "truth.py")])
def test_the_excerpts_in_the_page_on_specs_are_from_examples_that_run(language, files):
    examples = [path.read_text() for path in (ROOT / "examples" / "keys").glob(files)]
    assert blocks("spec.md", language)
    for excerpt in blocks("spec.md", language):
        assert any(excerpt in each for each in examples), excerpt


def test_the_example_of_a_known_answer(cli):
    Path("example.json").write_text("[{}]".format(*blocks("check.md", "json")))
    assert "1 passed" in cli("vectors", "example.json")


def test_the_table_of_formats_is_the_generated_one():
    rows = [COLUMNS, ("---",) * len(COLUMNS), *map(table_row, FORMATS.values())]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert table in PAGES["formats.md"].read_text(), f"put this in docs/formats.md:\n{table}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page].read_text())
    assert [link for link in links if not (PAGES[page].parent / link).exists()] == []
    assert page == "README.md" or f"(docs/{page})" in PAGES["README.md"].read_text()
