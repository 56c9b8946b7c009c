"""Ask the user's `host` function for the defines and the launches of one case."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from clref.conformance.core.case import write_sizes
from clref.conformance.core.python_loader import TimeLimit, call_function, describe_exception, load_function
from clref.conformance.specs.keys import as_list, as_table, read_defines
from clref.conformance.specs.launch_keys import LAUNCH_KEYS, LaunchSpec, read_launches
from clref.conformance.specs.names import Unfit, Values
from clref.conformance.specs.spec import Host, Spec
from clref.layouts.errors import InputError, quote
from clref.layouts.launch.program import SCALARS
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout

_C_NAMES = {np.dtype(code): name for name, code in SCALARS.items()}


def host_plan(
    spec: Spec, sizes: Values, layouts: Mapping[str, Layout]
) -> tuple[Mapping[str, Any], tuple[LaunchSpec, ...]]:
    """The spec's defines and launches, with what its host gives in their place."""
    if not spec.host or not isinstance(spec.kernel, KernelSource):
        return spec.defines, spec.launches
    try:
        answer = _ask(spec.host, spec.python_seconds, sizes, layouts)
        keys = {**spec.host.keys, **_in_spec_forms(answer)}
        given = {**spec.defines, **as_table(_plain(answer.get("defines", {})), "defines")}
        defines = read_defines({name: value for name, value in given.items() if value is not None})
        return defines, read_launches(keys, spec.kernel, spec.buffers)
    except Unfit:
        raise
    except InputError as error:
        raise InputError(f"host, for {write_sizes(sizes) or 'the only shape'}: {error}") from None


def _ask(host: Host, seconds: float, sizes: Values, layouts: Mapping[str, Layout]) -> dict[str, Any]:
    function, named = load_function(host.function), {"sizes": dict(sizes), "layouts": dict(layouts)}
    try:
        asked = inspect.signature(function).parameters.keys()
        if asked and asked <= named.keys():
            answer = call_function("host", seconds, function, **{name: named[name] for name in asked})
        else:
            answer = call_function("host", seconds, function, *named.values())
    except TimeLimit:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"it {describe_exception(error)}") from error
    if answer is None:
        raise Unfit("host declines the case")
    if not isinstance(answer, Mapping):
        raise InputError(f"it returned {quote(answer)}; return a dict, or None to decline the case")
    return as_table(answer, "its answer", ("defines", *LAUNCH_KEYS, "launch"))


def _in_spec_forms(answer: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: _plain(value) for key, value in answer.items() if key != "defines"}
    if "args" in answer:
        keys["args"] = list(map(_argument, as_list(answer["args"])))
    if "launch" in answer:
        keys["launch"] = [_in_spec_forms(as_table(each, "launch")) for each in as_list(answer["launch"])]
    if keys.get("local_size", ()) is None:
        keys["local_size"] = ()
    return keys


def _argument(given: Any) -> Any:
    """A NumPy number keeps its type; Python's own are int and float."""
    if isinstance(given, np.generic | np.ndarray) and given.dtype in _C_NAMES:
        values = np.ravel(given).tolist()
        count = len(values) if len(values) > 1 else ""
        return f"{_C_NAMES[given.dtype]}{count}: {', '.join(map(repr, values))}"
    if isinstance(given, float):
        return f"float: {given!r}"
    return f"int: {given:d}" if isinstance(given, int) else given


def _plain(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {key: _plain(each) for key, each in given.items()}
    if isinstance(given, list | tuple):
        return list(map(_plain, given))
    return given.tolist() if isinstance(given, np.generic | np.ndarray) else given
