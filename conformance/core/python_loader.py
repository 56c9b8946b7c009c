"""Load a user's Python functions, and run a kernel that is one."""

import functools
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clref.conformance.core.allocation import inner
from clref.conformance.specs.spec import UserFunction
from clref.layouts.dtypes import BIN, Array
from clref.layouts.errors import InputError, LaunchError, unknown
from clref.layouts.launch.source import read_text, shown_path
from clref.layouts.layout import Layout


def load_function(function: UserFunction) -> Callable[..., Any]:
    if not isinstance(function.target, str):
        return function.target
    place, _, name = (part.strip() for part in function.target.rpartition(":"))
    path = function.folder / place.replace("\\", "/")
    try:
        if place.endswith(".py") or path.is_file():
            module = _run_file(path, read_text(path, "the Python file"))
        else:
            module = importlib.import_module(place)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"loading {place} {describe_exception(error)}") from error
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


def check_loads(function: UserFunction) -> None:
    load_function(function)


def call_kernel(
    function: UserFunction, layouts: Mapping[str, Layout], guard_bytes: int, before: Mapping[str, Array]
) -> dict[str, Array]:
    """Call `kernel(buffers, layouts)`. Each buffer is a 1-D view that has its guards around it."""
    after = {role: raw.copy() for role, raw in before.items()}
    buffers = {
        role: inner(after[role], guard_bytes).view(np.uint32 if layout.dtype is BIN else layout.dtype.numpy)
        for role, layout in layouts.items()
    }
    kernel = load_function(function)
    try:
        with np.errstate(all="ignore"):
            kernel(buffers, dict(layouts))
    except Exception as error:
        raise LaunchError(f"the kernel {describe_exception(error)}") from None
    return after


def describe_exception(error: BaseException) -> str:
    """With the last place in the user's own code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if "site-packages" not in frame.filename and "<" not in frame.filename and frame.filename != __file__
    ]
    place = f" at {shown_path(Path(frames[-1].filename))}:{frames[-1].lineno}" if frames else ""
    return f"raised {type(error).__name__}{place}: {error}"


@functools.lru_cache(32)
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
