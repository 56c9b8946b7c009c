"""Write api.md from the docstrings and commands.md from the help texts. `make docs` runs this.

Signatures are read from the source, and options from their declarations. Nothing passes through a library's
own formatting, so the pages are the same on any terminal and with any version of Python or click.
"""

import ast
import dataclasses
import functools
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

import clref
from clref.cli.main import COMMANDS, main
from clref.conformance.core.report import Report
from clref.conformance.core.summary import Summary
from clref.conformance.networks.case import NetworkReport
from clref.layouts.engine import Engine, Tensor
from clref.layouts.ops import OPS

WIDTH = 110
NOTICE = "<!-- `make docs` writes this page. To change it, change the {}. -->"
API_OPENING = """\
This page lists every public name. Anything else in the package may change without notice.
Wherever a layout is wanted, a [layout string](formats.md#layout-strings) will do, and bad input raises
`clref.Error`. The [glossary](glossary.md) defines the terms."""
COMMANDS_OPENING = """\
This page has what `clref COMMAND --help` prints. The [glossary](glossary.md) defines the terms, and
[Schemas](schemas.md) describes what `--json` prints."""
RESULTS_OPENING = "You never make these yourself, so they are not exported."
OPS_OPENING = """\
Each op is a method of `Reference`, `OpenCL` and `Network`. [The core primitives](primitives.md) and
[the other ops](more-ops.md) define them in full."""


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def paragraphs(docstring: str) -> Iterator[str]:
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```python\n{paragraph}\n```"
        else:
            yield re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or "\\" + found[2], paragraph)


@functools.cache
def definition(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def parameters(function: Any) -> Iterator[str]:
    declared = ast.walk(definition(function).args)
    types = {each.arg: each.annotation for each in declared if isinstance(each, ast.arg)}
    has_star = False
    for name, each in inspect.signature(function).parameters.items():
        if name in ("self", "cls"):
            continue
        if each.kind is each.KEYWORD_ONLY and not has_star:
            yield "*"
        has_star |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        text = f"{stars}{name}: {ast.unparse(types[name])}"
        yield text if each.default is each.empty else f"{text} = {literal(each.default)}"


def literal(value: Any) -> str:
    is_plain = value is None or type(value) in (bool, int, float, str, tuple, dict)
    return repr(value) if is_plain else "..."


def signature(name: str, function: Any) -> str:
    listed = list(parameters(function))
    ending = ")" if function.__name__ == "__init__" else f") -> {ast.unparse(definition(function).returns)}"
    return call(name, listed, ending)


def call(name: str, listed: Sequence[str], ending: str) -> str:
    lines = [f"{name}({', '.join(listed)}{ending}"]
    if len(lines[0]) > WIDTH:
        # A line may break only between two parameters.
        joined = ", ".join(each.replace(" ", "\0") for each in listed)
        wrapped = textwrap.wrap(joined, WIDTH - 4, break_long_words=False, break_on_hyphens=False)
        lines = [f"{name}(", *("    " + line.replace("\0", " ") for line in wrapped), ending]
    return "\n".join(["```python", *lines, "```"])


def documented(thing: Any) -> str:
    if not (docstring := ast.get_docstring(definition(thing))):
        raise ValueError(f"{thing.__qualname__} is public, so give it a docstring")
    return docstring


def attributes(kind: type) -> Iterator[tuple[str, str]]:
    """Each declared attribute, with the docstring below it."""
    defaults = {each.name: each.default for each in dataclasses.fields(kind)} if is_record(kind) else {}
    for node, below in itertools.pairwise([*definition(kind).body, None]):
        if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith("_"):
            text = f"{name}: {ast.unparse(node.annotation)}"
            if defaults.get(name, dataclasses.MISSING) is not dataclasses.MISSING:
                text += f" = {literal(defaults[name])}"
            yield f"`{text}`", below.value.value if isinstance(below, ast.Expr) else ""


def is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) and not has_constructor(kind)


def has_constructor(kind: type) -> bool:
    return any(getattr(node, "name", "") == "__init__" for node in definition(kind).body)


def members(kind: type) -> Iterator[tuple[str, str]]:
    """The methods and properties that have a docstring. Those without one are internal, or are inherited."""
    for node in definition(kind).body:
        is_public = isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        if is_public and (docstring := ast.get_docstring(node)):
            member = inspect.getattr_static(kind, node.name)
            if isinstance(member, property | functools.cached_property):
                yield f"`{node.name}: {ast.unparse(node.returns)}`", docstring
            else:
                listed = ", ".join(
                    re.sub(r": [^=]*(= |$)", r"\1", each) for each in method_parameters(member)
                )
                yield f"`{node.name}({listed.replace('= ', '=')})`", docstring.partition(">>>")[0]


def method_parameters(member: Any) -> Iterator[str]:
    return parameters(getattr(member, "__func__", member))


def entry(name: str, thing: Any, is_exported: bool = True) -> Iterator[str]:
    yield f"### {name}"
    if not inspect.isclass(thing):
        yield signature(name, inspect.unwrap(thing))
        yield from paragraphs(documented(inspect.unwrap(thing)))
        return
    if is_exported and has_constructor(thing):
        yield signature(name, thing.__init__)
    yield from paragraphs(documented(thing))
    rows = [
        (member, " ".join(paragraphs(text)))
        for member, text in (*attributes(thing), *members(thing))
        if text or is_exported
    ]
    if rows:
        yield table(("Member", "Meaning"), rows)


def op_entry(name: str) -> Iterator[str]:
    listed = []
    for each in list(inspect.signature(getattr(Engine, name)).parameters.values())[1:]:
        if each.kind is each.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        listed.append(each.name if each.default is each.empty else f"{each.name}={literal(each.default)}")
    yield from (f"### {name}", call(name, listed, ")"), *paragraphs(documented(OPS[name])))


def api_page() -> Iterator[str]:
    yield from ("# The Python API", NOTICE.format("docstrings"), API_OPENING)
    for module in (clref, clref.host, clref.networks, clref.strategies):
        names = sorted(module.__all__, key=str.lower)
        yield from (f"## {module.__name__}", inspect.cleandoc(module.__doc__).partition("\n\n")[0])
        yield textwrap.fill(", ".join(f"[`{name}`](#{name.lower()})" for name in names), WIDTH)
        for name in names:
            yield from entry(name, getattr(module, name))
    yield from ("## Base classes and results", RESULTS_OPENING)
    for kind in (Engine, Tensor, Summary, Report, NetworkReport):
        yield from entry(kind.__name__, kind, is_exported=False)
    yield from ("## The ops", OPS_OPENING)
    for name in OPS:
        yield from op_entry(name)


def placeholder(parameter: click.Parameter) -> str:
    if parameter.metavar:
        return parameter.metavar
    if isinstance(parameter.type, click.Choice):
        return "|".join(parameter.type.choices)
    if isinstance(parameter, click.Argument):
        return parameter.name.upper() if parameter.required else f"[{parameter.name.upper()}]"
    raise ValueError(f"{parameter.opts[-1]} takes a value, so give it a metavar")


def option_row(option: click.Option) -> tuple[str, str]:
    if not option.help:
        raise ValueError(f"give {option.opts[-1]} a help text")
    words = " / ".join(filter(None, [", ".join(option.opts), ", ".join(option.secondary_opts)]))
    sentences = [*paragraphs(option.help)]
    if option.show_default:
        sentences.append(f"Default: {option.default}.")
    if option.multiple:
        sentences.append("It may be repeated.")
    if option.required:
        sentences.append("It is required.")
    return f"`{words}`" if option.is_flag else f"`{words} {placeholder(option)}`", " ".join(sentences)


def commands_page() -> Iterator[str]:
    commands = {name: main.get_command(click.Context(main), name) for name in COMMANDS}
    yield from ("# The commands", NOTICE.format("help texts in clref/cli"), COMMANDS_OPENING)
    yield from paragraphs(main.help)
    purposes = [(f"[`{name}`](#{name})", next(paragraphs(each.help))) for name, each in commands.items()]
    yield table(("Command", "What it does"), purposes)
    for name, command in commands.items():
        arguments = [placeholder(each) for each in command.params if isinstance(each, click.Argument)]
        options = [option_row(each) for each in command.params if isinstance(each, click.Option)]
        yield from (f"## {name}", f"```text\n{' '.join(['clref', name, '[OPTIONS]', *arguments])}\n```")
        yield from paragraphs(command.help)
        yield table(("Option", "Meaning"), options)


def pages() -> dict[str, str]:
    return {"api.md": "\n\n".join(api_page()) + "\n", "commands.md": "\n\n".join(commands_page()) + "\n"}


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
