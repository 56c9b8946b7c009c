"""The macros that a user's kernel is built with."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from clref.conformance.specs.spec import Spec
from clref.layouts.cldnn import macros
from clref.layouts.launch.program import Launch
from clref.layouts.launch.source import KernelSource
from clref.layouts.layout import Layout
from clref.layouts.problem import Op


def macro_text(
    spec: Spec,
    layouts: Mapping[str, Layout],
    launches: Sequence[Launch],
    defines: Mapping[str, Any],
    op: Op | None,
) -> str:
    """`defines` are the spec's, with their formulas worked out."""
    assert isinstance(spec.kernel, KernelSource)
    first, own = launches[0], {name: _in_c(value) for name, value in defines.items()}
    if spec.is_custom_layer:
        return macros.macro_text(
            macros.custom_layer_macros(layouts, first.global_size, first.local_size) | own
        )
    if spec.macros == "none":
        return macros.macro_text(own)
    taken = {name.split("(")[0] for name in own}
    ours = macros.cldnn_macros(layouts, spec.kernel, first.entry, op) | macros.tensor_macros(layouts)
    ours = {name: value for name, value in ours.items() if name.split("(")[0] not in taken}
    return macros.DEVICE_MACROS + macros.macro_text(ours | own)


def _in_c(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(_in_c, value)) + "}"
    if isinstance(value, str):
        return re.sub(r"\\?\n", " ", value)
    if isinstance(value, float):
        return macros.float_literal(value)
    return f"({value})" if value < 0 else f"{value:d}"
