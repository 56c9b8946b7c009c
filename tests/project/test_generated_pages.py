"""The reference of the API and of the commands is what the code says today."""

import runpy
from pathlib import Path

import click
import pytest

import clref

DOCS = Path(__file__).parents[2] / "docs"
GENERATOR = runpy.run_path(str(DOCS / "generate.py"))


@pytest.mark.parametrize("columns", ["40", "200"])
def test_the_pages_are_current(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    for name, text in GENERATOR["pages"]().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, f"docs/{name} is stale; run `make docs`"


def test_what_has_no_description_is_refused():
    def bare() -> None:
        pass

    with pytest.raises(ValueError, match="give it a docstring"):
        list(GENERATOR["entry"]("bare", bare))
    with pytest.raises(ValueError, match="give --bare a help text"):
        GENERATOR["option_row"](click.Option(["--bare"], is_flag=True))


def test_a_signature_shows_which_parameters_need_their_names():
    assert "path: Path | str, *, device: str | int | None = None," in GENERATOR["signature"](
        "f", clref.replay
    )
