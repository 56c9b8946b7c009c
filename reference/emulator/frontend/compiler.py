"""Compile a user's OpenCL C to a `Module`."""

import functools

from clref.layouts.errors import BuildError
from clref.layouts.launch.source import KernelSource
from clref.reference.emulator.frontend import prelude
from clref.reference.emulator.frontend.clang import run_clang
from clref.reference.emulator.frontend.extensions import EXTENSIONS, declarations
from clref.reference.emulator.frontend.ir import Module
from clref.reference.emulator.frontend.options import read_options
from clref.reference.emulator.frontend.parser import parse_module

__all__ = ["EXTENSIONS", "compile_program"]


@functools.lru_cache(64)
def compile_program(
    source: KernelSource, macros: str, extensions: frozenset[str] = frozenset(EXTENSIONS)
) -> Module:
    options = read_options(source.options)
    text = prelude.prelude(extensions, options.version) + "".join(
        declarations(extensions, options.version).values()
    )
    text += f'#line 1 "(options)"\n{options.directives}#line 1 "(defines)"\n{macros}\n'
    text += f'#line 1 "(source)"\n{source.text}'
    outcome = run_clang(text, options, extensions)
    if outcome.diagnostics:
        log = "\n".join(each.text for each in outcome.diagnostics if each.file != prelude.FILE)
        raise BuildError(f"the kernel does not build on the emulator:\n{log}")
    return parse_module(outcome.output, {})
