"""Ask the emulator's compiler whether a custom layer builds with arrays of int, and with arrays of long."""

import dataclasses
from collections.abc import Mapping

from clref.conformance.specs.defines import LAYER_2026, LAYER_MIXED, macro_text
from clref.conformance.specs.layer_rules import LATEST, Rules
from clref.conformance.specs.spec import Spec
from clref.layouts.errors import BuildError, EmulatorLimit, InputError, first_error
from clref.layouts.launch.program import Launch
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout

# Older compilers let a pointer to int point at the longs, and the kernel then reads wrong numbers.
_STRICT_POINTERS = '#pragma clang diagnostic error "-Wincompatible-pointer-types"\n'
_AS_LONG = "declares INPUT0_DIMS and the other arrays as long, not int"


def with_arrays_that_build(spec: Spec, rules: Rules, unset: Mapping[str, str]) -> Spec:
    """By default they are of int, unless only long builds. `unset` has the empty defines by parameter."""
    if rules.release and not unset:
        return spec
    try:
        error = _build_error(spec)
        as_long = dataclasses.replace(spec, macros=LAYER_2026)
        long_error = _build_error(as_long) if spec.macros == LAYER_MIXED else error
    except EmulatorLimit:
        if not rules.release:
            rules.differs(f"{_AS_LONG}, and the emulator could not try this kernel with those")
        return spec
    for param, name in unset.items():
        filled = dataclasses.replace(spec, defines={**spec.defines, **dict.fromkeys(unset.values(), "1")})
        if error and long_error and _build_error(filled) != error:
            raise InputError(
                f"the Define {name} has no default, and the kernel does not build while it is empty; "
                f"give the attribute with --param {param}=VALUE"
            )
    if error and not long_error:
        return as_long
    if long_error and not error:
        rules.differs(f"{_AS_LONG}, which breaks this kernel ({long_error})")
    elif spec.macros == LAYER_MIXED:
        rules.notes.append(f"OpenVINO {LATEST} {_AS_LONG}; this kernel builds with both, and ran with int")
    return spec


def _build_error(spec: Spec) -> str:
    """The compiler's first error, for a small case."""
    from clref.reference.emulator.frontend.compiler import compile_program

    assert isinstance(spec.kernel, KernelSource)
    layouts = {
        role: Layout(spec.dtypes(role)[0], spec.formats(role)[0], (2, 2, 2, 2)) for role in spec.tensors
    }
    launch = spec.launches[0]
    sizes = Launch(launch.entry, (), (1,) * len(launch.global_size), (1,) * len(launch.local_size))
    try:
        compile_program(
            spec.kernel, _STRICT_POINTERS + macro_text(spec, layouts, [sizes], spec.defines, None)
        )
    except BuildError as error:
        return first_error(error)
    return ""
