"""Run the clang that is inside the zig program of the ziglang package."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from clref.layouts.errors import EmulatorLimit
from clref.reference.emulator.frontend import prelude
from clref.reference.emulator.frontend.options import BuildOptions

TIME_LIMIT_SECONDS = 60
# The front end is called without its driver, which would read configuration files and write crash reports.
_FIXED = (
    *("clang", "-cc1", "-triple", "spir64", "-x", "cl", "-fdeclare-opencl-builtins", "-cl-kernel-arg-info"),
    # An optimiser would hide faults, such as a stray read whose value is discarded.
    *("-O0", "-disable-llvm-passes", "-disable-llvm-verifier", "-disable-free", "-discard-value-names"),
    "-ffp-contract=on",
    # Without this a plain inline function has no body.
    *("-fgnu89-inline", "-fgnuc-version=4.2.1"),
    # With a real folder here, clang would shorten the absolute names of files in it.
    *("-debug-info-kind=limited", "-fdebug-compilation-dir=."),
    # This includes the warnings that are errors by default, which the older clangs of the runtimes let pass.
    "-Wno-everything",
    *("-nostdsysteminc", "-nobuiltininc", "-fno-spell-checking", "-ferror-limit", "200"),
)
_DIAGNOSTIC = re.compile(r"(?m)^(?! *\d* \|)(?:(.*?):(\d+):(\d+): )?(?:fatal )?(error|note|warning): (.*)")


class Diagnostic(NamedTuple):
    file: str
    line: int
    column: int
    is_error: bool
    message: str
    text: str
    """As clang prints it, with the lines of the source that it quotes."""


class Outcome(NamedTuple):
    output: str
    diagnostics: tuple[Diagnostic, ...]
    """Empty if the text compiles."""


def run_clang(
    text: str, options: BuildOptions, extensions: frozenset[str], action: str = "-emit-llvm"
) -> Outcome:
    command = [str(find_zig()), *_FIXED, *_arguments(options, extensions), action, "-o", "-", "-"]
    try:
        done = subprocess.run(
            command, input=text.encode(errors="replace"), capture_output=True, timeout=TIME_LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise EmulatorLimit(f"the emulator's compiler did not finish in {TIME_LIMIT_SECONDS} s") from None
    except OSError as error:
        raise EmulatorLimit(f"the emulator's compiler does not start ({error}); reinstall ziglang") from None
    output, log = (each.decode(errors="replace").replace("\r\n", "\n") for each in (done.stdout, done.stderr))
    if done.returncode == 0:
        return Outcome(output, ())
    diagnostics = _diagnostics(log)
    if done.returncode != 1 or not diagnostics:
        raise EmulatorLimit(f"the emulator's compiler crashed on this kernel, with status {done.returncode}")
    return Outcome("", diagnostics)


def find_zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise EmulatorLimit(
            "the emulator needs the compiler in the package ziglang, which is not installed; "
            "run `pip install 'ziglang>=0.17.1,<0.18'`, or choose an OpenCL device"
        )
    return Path(package.origin).with_name("zig.exe" if os.name == "nt" else "zig")


def _arguments(options: BuildOptions, extensions: frozenset[str]) -> list[str]:
    version = options.version
    arguments = [
        f"-cl-std=CL{version // 100}.{version // 10 % 10}",
        "-cl-ext=-all" + "".join(f",+{name}" for name in prelude.features(extensions, version)),
        *(f"-D{name}=1" for name in prelude.switches(extensions, version)),
        # Joined to its flag, a folder cannot be taken for another option or for a file of options.
        *(f"-I{Path(folder).absolute()}" for folder in options.include_folders),
    ]
    if options.has_single_precision_constants:
        arguments.append("-cl-single-precision-constant")
    return arguments


def _diagnostics(log: str) -> tuple[Diagnostic, ...]:
    found = []
    for match in _DIAGNOSTIC.finditer(log):
        quoted = re.compile(r"(?:\n *\d* \|.*)*").match(log, match.end())
        text = match[0] + (quoted[0] if quoted else "")
        file, line, column, kind, message = match.groups("")
        found.append(Diagnostic(file, int(line or 0), int(column or 0), kind == "error", message, text))
    return tuple(found)
