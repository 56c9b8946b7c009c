"""Load a user's Python: a function of a spec, or a plugin that registers kernel classes."""

import functools
import importlib
import importlib.util
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clref.layouts.errors import Error, InputError, unknown
from clref.layouts.system.files import read_text, shown_path
from clref.layouts.system.time_limit import TookTooLong, call_within

_NOT_THE_USERS = (
    *(Path(__file__).parents[2] / folder for folder in ("conformance", "layouts")),
    Path(sysconfig.get_path("stdlib")),
)


class TimeLimit(Error):
    """A function of a spec did not return. Callers would put an `InputError` down to their values."""


@dataclass(frozen=True, eq=False)
class UserFunction:
    """A callable, or "file.py:name", which is loaded only when it is called for."""

    target: Callable[..., Any] | str
    folder: Path


def load_plugins(paths: Iterable[Path | str]) -> None:
    """Run each file, once per process."""
    for path in (Path(each).resolve() for each in paths):
        if not path.is_file():
            raise InputError(
                f"there is no file {path}; --plugin takes a Python file that calls clref.register"
            )
        _load(str(path), path)


def load_function(function: UserFunction) -> Callable[..., Any]:
    if not isinstance(function.target, str):
        return function.target
    place, _, name = (part.strip() for part in function.target.rpartition(":"))
    module = _load(place, function.folder / place.replace("\\", "/"))
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)
    if not callable(found):
        offered = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        raise unknown(f"function of {place}", name, offered or ["(it has none)"])
    result: Callable[..., Any] = found
    return result


def by_name(function: UserFunction) -> UserFunction | None:
    """The same function as another process can load it; None for a lambda, a closure or a script's own."""
    target = function.target
    if isinstance(target, str):
        return function
    module = sys.modules.get(getattr(target, "__module__", None) or "")
    if not inspect.isfunction(target) or getattr(module, target.__name__, None) is not target:
        return None
    file = getattr(module, "__file__", None)
    if not module or not file or module.__name__ == "__main__":
        return None
    is_importable = module.__package__ and any(
        Path(each, *module.__name__.split(".")[:-1], "__init__.py").is_file() for each in sys.path
    )
    return UserFunction(f"{module.__name__ if is_importable else file}:{target.__name__}", function.folder)


def call_function(key: str, seconds: float, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
    """`key` is the key of the spec that names the function."""
    try:
        return call_within(seconds, lambda: function(*args, **named))
    except TookTooLong as late:
        raise TimeLimit(
            f"{key} gave no answer within {seconds:g} s, and was still running{_own_place(late.stack)}; "
            "if it is only slow, raise timeout"
        ) from None


def describe_exception(error: BaseException) -> str:
    return (
        f"raised {type(error).__name__}{_own_place(traceback.extract_tb(error.__traceback__)[1:])}: {error}"
    )


def _own_place(stack: Iterable[traceback.FrameSummary]) -> str:
    """The last place in the user's own code."""
    frames = [
        frame
        for frame in stack
        if "site-packages" not in frame.filename
        and "<" not in frame.filename
        and not any(map(Path(frame.filename).is_relative_to, _NOT_THE_USERS))
    ]
    return f" at {shown_path(Path(frames[-1].filename))}:{frames[-1].lineno}" if frames else ""


def _load(place: str, path: Path) -> Any:
    try:
        if place.endswith(".py") or path.is_file():
            return _run_file(path, read_text(path, "the Python file"))
        return importlib.import_module(place)
    except Error:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {place} {describe_exception(error)}") from error


@functools.cache
def _run_file(path: Path, text: str) -> Any:
    """As a module under a name of its own, which may import its neighbours."""
    name = f"clref_user_{abs(hash((path, text)))}"
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(path)
    sys.modules[name] = module
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(text, path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module
