"""Run the clang that is inside the zig program of the ziglang package, and read its log."""

import importlib.util
import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from clref.layouts.errors import EmulatorLimit
from clref.layouts.launch.observation import SourceLine
from clref.reference.emulator.frontend import prelude
from clref.reference.emulator.frontend.options import Dialect

TIME_LIMIT_SECONDS = 60
# The front end is called without its driver, which would read configuration files and write crash reports.
_FIXED = (
    *("clang", "-cc1", "-triple", "spir64", "-x", "cl", "-fdeclare-opencl-builtins", "-cl-kernel-arg-info"),
    # An optimiser would hide faults, such as a stray read whose value is discarded.
    *("-O0", "-disable-llvm-passes", "-disable-llvm-verifier", "-disable-free", "-discard-value-names"),
    "-ffp-contract=on",
    # Without this a plain inline function has no body.
    *("-fgnu89-inline", "-fgnuc-version=4.2.1"),
    # With a real folder here, clang would shorten the absolute names of the files in it.
    *("-debug-info-kind=limited", "-fdebug-compilation-dir=."),
    # This includes the warnings that are errors by default, which older compilers let pass.
    "-Wno-everything",
    *("-nostdsysteminc", "-nobuiltininc", "-fno-spell-checking", "-ferror-limit", "500"),
    "-fshow-overloads=best",
)
_MESSAGE = re.compile(
    r"(?m)^(?! *\d* \|)(?:(.*?):(\d+):(\d+): )?(?:fatal )?(error|note): (.*)(?:\n *\d* \|.*)*"
)
_UNDECLARED = re.compile(r"(?:undeclared identifier|unknown type name|unknown builtin) '(\w+)'")


class CompilerError(NamedTuple):
    at: SourceLine
    column: int
    message: str
    text: str
    """As clang prints it, with the source that it quotes, and with those notes that are about user's code."""

    @property
    def undeclared(self) -> str:
        """The name that clang does not know, if that is the error."""
        match = _UNDECLARED.search(self.message)
        return match[1] if match else ""


class ClangRun(NamedTuple):
    output: str
    errors: tuple[CompilerError, ...]


def run_clang(text: str, dialect: Dialect, action: str = "-emit-llvm") -> ClangRun:
    command = [str(find_zig()), *_FIXED, *_arguments(dialect), action, "-o", "-", "-"]
    try:
        done = subprocess.run(
            command, input=text.encode(errors="replace"), capture_output=True, timeout=TIME_LIMIT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise EmulatorLimit(f"the emulator's compiler did not finish in {TIME_LIMIT_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise EmulatorLimit(f"the emulator's compiler does not start: {error}") from None
    output, log = (each.decode(errors="replace").replace("\r\n", "\n") for each in (done.stdout, done.stderr))
    if done.returncode == 0:
        return ClangRun(output, ())
    errors = _errors(log)
    if done.returncode != 1 or not errors:
        raise EmulatorLimit(f"the emulator's compiler crashed on this kernel, with status {done.returncode}")
    return ClangRun("", errors)


def find_zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise EmulatorLimit(
            "the emulator needs the compiler in the package ziglang, which is not installed; "
            "run `pip install 'ziglang>=0.17.1,<0.18'`, or choose an OpenCL device"
        )
    return Path(package.origin).with_name("zig.exe" if os.name == "nt" else "zig")


def _arguments(dialect: Dialect) -> list[str]:
    version, extensions = dialect.version, dialect.extensions
    arguments = [
        f"-cl-std=CL{version // 100}.{version // 10 % 10}",
        "-cl-ext=-all" + "".join(f",+{name}" for name in prelude.features(extensions, version)),
        *(f"-D{name}=1" for name in prelude.switches(extensions, version)),
        # Joined to its flag, a folder cannot be taken for another option or for a file of options.
        *(f"-I{Path(folder).absolute()}" for folder in dialect.include_folders),
    ]
    if dialect.has_single_precision_constants:
        arguments.append("-cl-single-precision-constant")
    return arguments


def _errors(log: str) -> tuple[CompilerError, ...]:
    found: list[CompilerError] = []
    for match in _MESSAGE.finditer(log):
        file, line, column, kind, message = match.groups("")
        if kind == "error":
            found.append(CompilerError(SourceLine(file, int(line or 0)), int(column or 0), message, match[0]))
        elif found and line and file != prelude.FILE:
            found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{match[0]}")
    return tuple(found)
