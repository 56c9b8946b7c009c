"""The macros that a user's kernel is built with."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from clref.conformance.specs.spec import Spec
from clref.layouts.cldnn import macros
from clref.layouts.cldnn.kernel_macros import cldnn_text
from clref.layouts.launch.lines import words_of
from clref.layouts.launch.own_names import is_indexed, own_names
from clref.layouts.launch.program import Launch
from clref.layouts.launch.source import BRACED, KernelSource
from clref.layouts.layout import Layout
from clref.layouts.problem import Op

LAYER_2021, LAYER_2026, LAYER_MIXED = "openvino 2021", "openvino 2026", "openvino"
"""The values of `Spec.macros` for a custom layer. The last has the arrays of 2021 and the names of 2026."""
_OF_THE_SHAPE = (
    r"OFFSET|LENGTH|SIZES?|DIMS|SIMPLE|SIZE_[XYZW]|[A-Z]+_(NUM|PITCH)|PITCHES|PAD_\w+|LAYOUT_\w+|GET_INDEX\w*"
)
_OF_THE_TYPE = r"TYPE(_SIZE|_SAT)?|IS_FP|VAL_(ZERO|ONE|MIN|MAX)|(MAX|MIN|ABS)_FUNC"


def macro_text(
    spec: Spec,
    layouts: Mapping[str, Layout],
    launches: Sequence[Launch],
    defines: Mapping[str, Any],
    op: Op | None,
) -> str:
    """`defines` are the spec's, with their formulas worked out."""
    kernel, first = spec.kernel, launches[0]
    assert isinstance(kernel, KernelSource)
    own = _in_c(defines, kernel, gives_lengths=spec.macros == "cldnn")
    if spec.macros == "none":
        return macros.macro_text(own)
    if not spec.is_custom_layer:
        return cldnn_text(kernel, first.entry, layouts, op, own, _varying(spec, kernel))
    is_asked = spec.macros == LAYER_MIXED and any(
        word.endswith("_INIT") for word in words_of(f"{kernel.code} {own}")
    )
    has_initialisers = spec.macros == LAYER_2026 or is_asked
    kind = "long" if spec.macros == LAYER_2026 else "int"
    ours = macros.custom_layer_macros(layouts, first.global_size, first.local_size, kind, has_initialisers)
    taken = own_names(kernel).in_options | own_names(kernel).declared
    return macros.macro_text({name: value for name, value in ours.items() if name not in taken} | own)


def macro_notes(spec: Spec) -> list[str]:
    """Where the kernel and clref both have a macro of a tensor, say which one counts."""
    if not isinstance(spec.kernel, KernelSource) or spec.macros != "cldnn":
        return []
    names, notes = own_names(spec.kernel), []
    given = {name.partition("(")[0] for name in spec.defines}
    both = {
        name
        for name in names.definitions.keys() - given
        if any(_is_of(role, f"{_OF_THE_SHAPE}|{_OF_THE_TYPE}", name) for role in spec.tensors)
    }
    if unused := _varying(spec, spec.kernel) - given - names.in_options:
        notes.append(
            f"the kernel's default for {', '.join(sorted(unused))} was not used, since the host must pass "
            'what differs from case to case; macros = "none" leaves it to the kernel'
        )
    if own := both - unused:
        notes.append(
            f"the kernel or its options define {', '.join(sorted(own))}, and that replaces what clref takes "
            "from the spec's tensors; if your host passes another value, give it in [defines]"
        )
    return notes


def _is_of(role: str, endings: str, name: str) -> bool:
    return bool(re.fullmatch(rf"(TO_|AS_)?{macros.prefix_of(role)}_({endings})", name))


def _varying(spec: Spec, kernel: KernelSource) -> set[str]:
    """The macros for which the kernel has a default under #ifndef, though no one value suits all cases."""
    found = set()
    for role in spec.tensors:
        endings = _OF_THE_SHAPE if len(spec.dtypes(role)) == 1 else f"{_OF_THE_SHAPE}|{_OF_THE_TYPE}"
        found |= {name for name in own_names(kernel).defaults if _is_of(role, endings, name)}
    return {name for name in found if "GET_INDEX" not in name}


def _in_c(defines: Mapping[str, Any], kernel: KernelSource, gives_lengths: bool) -> dict[str, str]:
    """A list is an initialiser, or an array if the kernel indexes it."""
    texts = {name: _literal(value) for name, value in defines.items()}
    names, code = own_names(kernel), "\n".join(value for value in defines.values() if isinstance(value, str))
    for name, value in defines.items():
        if not isinstance(value, list) or not name.isidentifier():
            continue
        if value and is_indexed(name, kernel, code):
            if BRACED + name in names.words:
                texts[BRACED + name] = texts[name]
            texts[name] = f"(({_element_type(value)} []){texts[name]})"
        if gives_lengths and f"{name}_SIZE" in names.words - names.definitions.keys() - names.declared:
            texts.setdefault(f"{name}_SIZE", str(len(value)))
    return texts


def _element_type(values: Sequence[Any]) -> str:
    if any(isinstance(each, str) for each in values):
        return f"__typeof__({' + '.join(f'({_literal(each)})' for each in values)})"
    if any(isinstance(each, float) for each in values):
        return "float"
    return "int" if all(-(2**31) <= each < 2**31 for each in values) else "long"


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_literal, value)) + "}"
    if isinstance(value, str):
        return re.sub(r"\\?\n", " ", value)
    if isinstance(value, float):
        return macros.float_literal(value)
    return f"({value})" if value < 0 else f"{value:d}"
