"""The exceptions of clref, and the wording that its messages share."""

import difflib
from collections.abc import Collection, Iterable, Sequence

EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}
"""By verdict. An error is bad input; what could not run is inconclusive."""


class Error(Exception):
    """Base of every error that clref raises on purpose."""


class InputError(Error, ValueError):
    """A value breaks a rule. The command line exits with 2."""


class FileError(InputError, OSError):
    """A file cannot be read or written."""


class DeviceError(Error):
    """No device can do the work. The command line exits with 3."""


class EmulatorLimit(DeviceError):
    """The emulator cannot run a kernel, which is no fault of that kernel. The message names the limit."""


class BuildError(Error):
    """A program does not compile; the message holds the compiler's log."""

    undeclared: tuple[str, ...] = ()
    """The names that the emulator's compiler did not know."""


class LaunchError(Error):
    """The device refused to run a kernel. That counts as a wrong result."""


class ArgumentSizeError(LaunchError):
    """An argument has another number of bytes than its parameter."""


class LaunchSizeError(LaunchError):
    """The refusal was about the global or the local size."""


def quote(value: object, limit: int = 60) -> str:
    """A user's value for a message: on one line, short, and without control characters."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a number of {value.bit_length()} bits"
    text = repr(value)
    text = text if text.isprintable() else repr(" ".join(text.split()))[1:-1]
    return text if len(text) <= limit else text[: limit - 3] + "..."


def first_error(error: Error) -> str:
    """The first line of a compiler's log that reports an error, or else the whole message."""
    return next((line for line in str(error).splitlines() if "error" in line), str(error))


def listing(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def unknown(what: str, name: object, known: Iterable[str], way_out: str = "") -> InputError:
    """The error for a name that is not among `known`, offering the nearest ones."""
    names = list(dict.fromkeys(known))
    nearest = difflib.get_close_matches(str(name)[:100].lower(), names, n=3, cutoff=0.5)
    parts = [f"unknown {what} {quote(name)}"]
    if len(names) <= 8 or not (nearest or way_out):
        parts.append(f"choose from {', '.join(names)}")
    if nearest:
        parts.append(f"the nearest {'is' if len(nearest) == 1 else 'are'} {', '.join(nearest)}")
    return InputError("; ".join([*parts, way_out] if way_out else parts))


def require_known(what: str, names: Iterable[object], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, known or ["(it has none)"])


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal or break XML."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)
