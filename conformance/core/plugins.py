"""Load a user's Python file that registers kernel classes."""

import functools
import runpy
from pathlib import Path

from clref.layouts.errors import Error, InputError


def load_plugin(path: Path | str) -> None:
    """Run the file, once per process."""
    _load(Path(path).resolve())


@functools.cache
def _load(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"there is no file {path}; --plugin takes a Python file that calls clref.register")
    try:
        runpy.run_path(str(path))
    except Error:
        raise
    except Exception as error:
        raise InputError(f"the plugin {path} failed with {type(error).__name__}: {error}") from error
