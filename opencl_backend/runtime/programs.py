"""Build programs, with caches in memory and on disk."""

import functools
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clref.layouts.errors import BuildError, InputError
from clref.layouts.system import disk_cache
from clref.opencl_backend.runtime.loader import describe, opencl

KERNELS = Path(__file__).parents[1] / "kernels"
_INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')
_PROGRAMS_IN_MEMORY = 512


def read_source(path: Path) -> str:
    """A kernel file with each header pasted in once, so that the text alone is the key of a build."""
    # Only our own files are remembered, since users edit theirs between two runs in one process.
    return _with_headers(path) if path.parent == KERNELS else _with_headers.__wrapped__(path)


@functools.cache
def _with_headers(path: Path) -> str:
    seen: set[Path] = set()

    def expand(file: Path) -> str:
        if file in seen:
            return ""
        seen.add(file)
        try:
            text = file.read_text("utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read the kernel source {file}: {error}") from None
        lines = [f'#line 1 "{file.name}"']
        for number, line in enumerate(text.splitlines(), 1):
            if match := _INCLUDE.match(line):
                beside = file.parent / match[1]
                lines += [expand(beside if beside.exists() else KERNELS / match[1])]
                line = f'#line {number + 1} "{file.name}"'
            lines.append(line)
        return "\n".join(lines)

    return expand(path) + "\n"


def disk_key(context: Any, source: str, options: tuple[str, ...]) -> tuple[object, ...]:
    """Under what a program's binary is stored. It is empty for one that is not stored."""
    device = describe(context.devices[0])
    # PoCL keeps a disk cache of its own, and would compile a second time to hand out a binary.
    if device.platform == "PoCL" or "#include" in source:
        return ()
    return device.platform, device.version, device.name, source, options


@functools.lru_cache(_PROGRAMS_IN_MEMORY)
def build(context: Any, source: str, options: tuple[str, ...] = (), from_source: bool = False) -> Any:
    """The built pyopencl program. Raises `BuildError` with the compiler's log."""
    cl, device, key = opencl(), context.devices[0], disk_key(context, source, options)
    if describe(device).platform == "PoCL":
        # PoCL 7.1 may repeat a read after a barrier instead of keeping its value, which breaks sound kernels.
        os.environ["POCL_PREGION_VALUE_REMAT"] = "0"
        # Its cache ignores that setting, so an option keeps out programs that were built without it.
        options = (*options, "-DCLREF_KEEPS_VALUES")
    if key and not from_source and (binary := disk_cache.load(*key)):
        try:
            return _compile(cl._cl._Program(context, [device], [binary]), device, options)
        except (cl.Error, BuildError):
            pass
    # pyopencl's `Program` would add its own disk cache, whose lock outlives a process that is killed.
    program = _compile(cl._cl._Program(context, source), device, options)
    if key:
        disk_cache.store(bytes(program.get_info(cl.program_info.BINARIES)[0]), *key)
    return program


def _compile(program: Any, device: Any, options: Sequence[str]) -> Any:
    cl = opencl()
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            program._build(options=" ".join(options).encode(), devices=[device])
    except cl.Error as error:
        raise BuildError(
            program.get_build_info(device, cl.program_build_info.LOG).strip() or str(error)
        ) from None
    return program


@functools.lru_cache(_PROGRAMS_IN_MEMORY)
def find_entry(program: Any, entry: str) -> Any:
    cl = opencl()
    try:
        return cl.Kernel(program, entry)
    except cl.Error:
        names = program.get_info(cl.program_info.KERNEL_NAMES).replace(";", ", ")
        raise BuildError(f"the program has no kernel {entry}; it has {names or 'none'}") from None
