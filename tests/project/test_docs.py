"""The examples in the manual and in docstrings run, and print what they show."""

import doctest
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from clref.layouts.catalog import FORMATS
from clref.layouts.views.format_table import COLUMNS, table_row
from clref.opencl_backend.selection import registry

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in sorted((ROOT / "docs").glob("*.md"))}
INDEX = PAGES.pop("README.md")
PAGES |= {"index": INDEX} | {name: ROOT / name for name in ("README.md", "CONTRIBUTING.md")}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    ".".join(("clref", *path.relative_to(ROOT).with_suffix("").parts)).replace("clref.clref", "clref")
    for folder in ("clref", "layouts", "reference", "opencl_backend", "conformance")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text() and path.resolve() == path
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)


def command_examples(text):
    """Each command, its output, and its exit status: 0, unless `$ echo $?` follows and shows another."""
    for example in re.split(r"^\$ (?!echo)", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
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
def in_a_checkout(run_cli, tmp_path, monkeypatch):
    """A folder with the examples. Kernels that they register are forgotten afterwards."""
    monkeypatch.delenv("CLREF_DEVICE", raising=False)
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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console") and page != "tutorial.md"]
)
def test_command_examples(page, in_a_checkout, run_cli, tmp_path):
    for command, shown, status in command_examples("".join(blocks(page, "console"))):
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


@pytest.mark.slow
def test_the_tutorial_works_from_its_own_text(tmp_path):
    """In an empty folder, through a shell. A block belongs to the last file that the text before it names."""
    folder = os.environ.get("CLREF_TUTORIAL_BIN", str(Path(sys.executable).parent))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"PATH": folder + os.pathsep + os.environ["PATH"], "CLREF_DEVICE": "emulator"}

    def run(command):
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        return done.stdout + done.stderr, done.returncode

    steps = re.findall(
        r"(.*?)^```(\w+)\n(.*?)^```", PAGES["tutorial.md"].read_text(), re.DOTALL | re.MULTILINE
    )
    assert {language for _, language, _ in steps} == {"sh", "c", "python", "toml", "diff", "console", "yaml"}
    for prose, language, text in steps:
        path = tmp_path / ["", *re.findall(r"`([\w./]+\.\w+)`", prose)][-1]
        if language in ("c", "python"):
            path.write_text(text)
        elif language == "toml":
            assert tomllib.loads(path.read_text()) == tomllib.loads(text)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            path.write_text(path.read_text().replace(old, new))
        elif language == "console":
            for command, shown, status in command_examples(text):
                printed, returned = run(command)
                assert matches(shown, printed) and returned == status, f"$ {command}\n{printed}"
        elif language == "yaml":
            printed, returned = run(re.findall(r"- run: (.*)", text)[-1])
            assert returned == 0, printed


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


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_the_index_lists_the_page(page):
    path = PAGES[page]
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    assert path.parent == ROOT or path == INDEX or f"({page})" in INDEX.read_text()
