"""Compile a user's OpenCL C to a `Module`."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from clref.layouts.errors import BuildError, EmulatorLimit, InputError, quote
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.frontend.arms import VARIABLE, compiled_arms, mark_arms
from clref.reference.emulator.frontend.clang import ClangRun, CompilerError, run_clang
from clref.reference.emulator.frontend.extensions import EXTENSIONS, declarations
from clref.reference.emulator.frontend.functions import SIGNS_OF_LIMITS
from clref.reference.emulator.frontend.ir import Module
from clref.reference.emulator.frontend.lacks import compile_around_lacks, lack_of
from clref.reference.emulator.frontend.options import Dialect, read_options
from clref.reference.emulator.frontend.overloads import overloaded_builtins
from clref.reference.emulator.frontend.parser import parse_module
from clref.reference.emulator.frontend.prelude import prelude

_UNNAMED = "(source)"
_SHOWN_ERRORS = 10


class _Program(NamedTuple):
    source: KernelSource
    head: str
    """The macros of the options and of the host."""
    dialect: Dialect

    def text(self, body: str, has_every_family: bool = True) -> str:
        extensions, version = self.dialect.extensions, self.dialect.version
        families = [
            family
            for stem, family in declarations(extensions, version).items()
            if has_every_family or stem in self.head or stem in body
        ]
        builtins = overloaded_builtins(self.source.code, self.dialect)
        declared = "".join((prelude(extensions, version), *families, builtins))
        return f'{declared}{self.head}#line 1 "{_UNNAMED}"\n{body}'


@functools.lru_cache(64)
def compile_program(
    source: KernelSource, macros: str, extensions: frozenset[str] = frozenset(EXTENSIONS)
) -> Module:
    """Raises BuildError if the source is at fault, and EmulatorLimit if the emulator lacks what it needs.

    Where some kernel of the source can do without that, the limit is raised only when a function that
    needs it is taken from `Module.functions`.
    """
    if unknown := sorted(extensions.difference(EXTENSIONS)):
        raise InputError(f"the emulator has no extension {quote(unknown[0])}; it has {', '.join(EXTENSIONS)}")
    options = read_options(source.options, extensions)
    head = f'#line 1 "(options)"\n{options.directives}#line 1 "(defines)"\n{macros}\n\n'
    marked = mark_arms(source.text, _UNNAMED)
    ir = _first_ir([_Program(source, head, dialect) for dialect in options.dialects], marked.text)
    module = parse_module(ir, compiled_arms(marked, ir), hidden=VARIABLE)
    if any(sign in ir for sign in SIGNS_OF_LIMITS):
        limits = [_limit_of(module, kernel) for kernel in module.kernels]
        if limits and limits[0] and all(limits):
            raise limits[0]
    return module


def _first_ir(programs: Sequence[_Program], body: str) -> str:
    failures = []
    for program in programs:
        outcome = _compile(program, body)
        if not outcome.errors:
            return outcome.output
        failures.append(outcome.errors)
    for first, *_ in failures:
        if lack := lack_of(first):
            raise EmulatorLimit(f"{first.at}: the emulator cannot run {lack}")
    # The version that gets furthest is taken for the one that was meant.
    program, errors = min(zip(programs, failures, strict=True), key=lambda pair: len(pair[1]))
    # The markers of the arms may shift the line of an #elif, or get the blame for an unclosed brace.
    errors = _compile(program, program.source.text).errors or errors
    failure = BuildError(_log(errors))
    failure.undeclared = tuple(dict.fromkeys(each.undeclared for each in errors if each.undeclared))
    raise failure


def _compile(program: _Program, body: str) -> ClangRun:
    # Declarations take time, so at first there are only those whose names the text spells out.
    text = program.text(body, has_every_family=False)
    outcome = run_clang(text, program.dialect)
    if outcome.errors and text != (whole := program.text(body)):
        stems = tuple(declarations(program.dialect.extensions, program.dialect.version))
        if any(error.undeclared.startswith(stems) for error in outcome.errors):
            text, outcome = whole, run_clang(whole, program.dialect)
    return compile_around_lacks(text, program.dialect) if any(map(lack_of, outcome.errors)) else outcome


def _log(errors: Sequence[CompilerError]) -> str:
    lines = ["the kernel does not build on the emulator:", *(error.text for error in errors[:_SHOWN_ERRORS])]
    if len(errors) > _SHOWN_ERRORS:
        lines.append("More errors follow.")
    return "\n".join(lines)


def _limit_of(module: Module, kernel: str) -> EmulatorLimit | None:
    """The first among the functions that the kernel may call."""
    try:
        module.instructions(kernel)
    except EmulatorLimit as limit:
        return limit
    return None
