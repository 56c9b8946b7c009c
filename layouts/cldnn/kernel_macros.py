"""All that a kernel in clDNN's style is compiled with, less what the user defines."""

import re
from collections.abc import Collection, Mapping

from clref.layouts.cldnn.helper_macros import (
    BASIC,
    TYPE_FACTS,
    following_type,
    header_stand_ins,
    host_families,
)
from clref.layouts.cldnn.index_macros import (
    format_macro_names,
    format_macros,
    pitch_macros,
    tensor_index_macros,
)
from clref.layouts.cldnn.macros import Macros, macro_text, prefix_of, tensor_macros, unit_macros
from clref.layouts.cldnn.op_macros import op_macros
from clref.layouts.dtypes import F16
from clref.layouts.launch.headers import STAND_IN
from clref.layouts.launch.lines import MacroDefinition, words_of
from clref.layouts.launch.own_names import own_names
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.layouts.problem import Op

# The user's later #define replaces ours, which must be no error under -Werror.
_REPLACING = '#pragma clang diagnostic ignored "-Wmacro-redefined"\n'


def cldnn_text(
    kernel: KernelSource,
    entry: str,
    layouts: Mapping[str, Layout],
    op: Op | None,
    defines: Mapping[str, str],
    varying: Collection[str],
) -> str:
    """Our macros and then `defines`. A default that the kernel has for one of `varying` is not used."""
    names = own_names(kernel)
    given = {
        each.name: each for each in map(MacroDefinition.parse, (" ".join(pair) for pair in defines.items()))
    }
    own = {**names.definitions, **given}
    words = names.words | words_of(" ".join(defines.values()))
    taken = {*given, *names.in_options, *names.declared, *names.defaults.difference(varying)}
    ours = _helpers(kernel, entry, layouts, words) | tensor_macros(layouts)
    if op:
        ours |= op_macros(op, layouts)
    if "MAX_POOLING" in ours and words & {"ACCUMULATOR_VAL_MIN", "ACCUMULATOR_MAX_FUNC"}:
        ours["ACCUMULATOR_TYPE"] = "INPUT0_TYPE"
    for role, layout in layouts.items():
        ours |= tensor_index_macros(prefix_of(role), layout, own)
    for name in ("UNIT", *map(prefix_of, layouts)):
        if f"{name}_TYPE" in own:
            ours |= TYPE_FACTS | following_type(name)
    ours = {head: body for head, body in ours.items() if head.partition("(")[0] not in taken}
    is_replaced = any(head.partition("(")[0] in own for head in ours)
    device = "".join(_supported(bits) for bits in (16, 64) if f"FP{bits}_SUPPORTED" not in taken)
    return (_REPLACING if is_replaced else "") + device + macro_text(ours | dict(defines))


def _helpers(
    kernel: KernelSource, entry: str, layouts: Mapping[str, Layout], words: frozenset[str]
) -> Macros:
    is_single = len(set(re.findall(r"\bKERNEL\s*\(\s*(\w+)", kernel.code))) == 1
    entry = entry if is_single and not kernel.mentions(r"kernel\s+void") else "name"
    # A saved case keeps its macros, and a repair that is tried on it may need those of the tensors' formats.
    formats = [
        name
        for each in layouts.values()
        if not each.format.is_plain
        for name in format_macro_names(each.format)
    ]
    macros: Macros = {
        **BASIC,
        **pitch_macros(),
        **format_macros({*words, *formats}),
        **host_families(words),
        **(header_stand_ins() if STAND_IN in kernel.text else {}),
        "KERNEL(name)": f"__kernel void {entry}",
        **unit_macros(layouts),
        "BIAS_TERM": int("bias" in layouts),
        "QUANTIZATION_TERM": int("weights_qf" in layouts),
    }
    if "ACTIVATION_TYPE" in macros and "output" in layouts and layouts["output"].dtype is F16:
        macros["ACTIVATION_TYPE"] = "half"
    return macros


def _supported(bits: int) -> str:
    return (
        f"#ifdef cl_khr_fp{bits}\n#define FP{bits}_SUPPORTED 1\n#else\n#define FP{bits}_SUPPORTED 0\n#endif\n"
    )
