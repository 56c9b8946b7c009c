"""From the formulas of a launch and its buffers to numbers."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clref.conformance.specs.launch_keys import LaunchSpec
from clref.conformance.specs.names import Unfit, Values
from clref.conformance.specs.spec import Spec
from clref.conformance.specs.tensor_keys import ImageSpec
from clref.layouts.errors import InputError, unknown
from clref.layouts.formulas.formula import Formula
from clref.layouts.formulas.reals import RealFormula
from clref.layouts.launch.binding import CHANNEL_TYPES, ORDERS, Access, Binding, ImageFormat
from clref.layouts.launch.program import SCALARS, VECTORS, Argument, Launch
from clref.layouts.layout import Layout
from clref.layouts.system.limits import require_memory


def make_launch(launch: LaunchSpec, values: Values) -> Launch:
    return Launch(
        launch.entry,
        tuple(Argument(kind, _argument(kind, given, values)) for kind, given in launch.arguments),
        tuple(_at_least(0, each, values) for each in launch.global_size),
        tuple(_at_least(1, each, values) for each in launch.local_size) or None,
    )


def make_bindings(spec: Spec, layouts: Mapping[str, Layout], values: Values) -> tuple[Binding, ...]:
    found = []
    for role, layout in layouts.items():
        tensor = spec.tensors[role]
        image = _image(role, tensor.image, layout, values) if tensor.image else None
        has_init = tensor.init is not None
        found.append(
            Binding(role, layout, tensor.access, image, tensor.alias, has_init, blocks=tensor.blocks)
        )
    for name, (formula, init) in spec.scratch.items():
        # OpenCL has no empty buffer.
        layout = Layout("u8", "bfyx", (1, 1, 1, max(_at_least(0, formula, values), 1)))
        found.append(Binding(name, layout, Access.SCRATCH, has_init=init is not None))
    return tuple(found)


def _image(role: str, image: ImageSpec, layout: Layout, values: Values) -> ImageFormat:
    channel_type, channel_bytes = CHANNEL_TYPES[layout.dtype.name]
    width = _at_least(1, image.width, values) if image.width else 1
    rows, rest = divmod(layout.size_bytes, row_bytes := width * image.channels * channel_bytes)
    if rest:
        unit = f"rows of {width} texels" if image.width else "texels"
        raise InputError(
            f"{role} is {layout}, and its {layout.size_bytes} bytes are no whole number of {unit}, which "
            f"have {row_bytes} bytes each; correct its image, or rule such sizes out with assume"
        )
    size = (width, rows) if image.width else (rows, 0)
    return ImageFormat(*size, ORDERS[image.channels], channel_type)


def _require_names(formula: Formula, values: Values) -> None:
    if name := min(formula.names - values.keys(), default=None):
        known = [each for each in values if each.isidentifier() and (len(name) > 2 or len(each) <= 2)]
        raise InputError(f"in the formula {formula}: {unknown('name', name, known)}")


def _at_least(least: float, formula: Formula, values: Values) -> int:
    _require_names(formula, values)
    if (value := int(formula.evaluate(values))) < least:
        given = ", ".join(f"{name}={values[name]}" for name in sorted(formula.names))
        raise InputError(f"the formula {formula} gives {value} for {given}; it must be {least} or more")
    return value


def _argument(kind: str, given: Any, values: Values) -> Any:
    if kind in VECTORS:
        return tuple(_argument(VECTORS[kind][0], each, values) for each in given)
    if not isinstance(given, Formula):
        return given
    if kind not in SCALARS:
        require_memory(size_bytes := _at_least(1, given, values), f'the argument "{kind}: {given}"')
        return size_bytes
    if isinstance(given, RealFormula):
        _require_names(given, values)
        return repr(given.real_value(values))
    value = _at_least(-math.inf, given, values)
    if not np.iinfo(SCALARS[kind]).min <= value <= np.iinfo(SCALARS[kind]).max:
        raise Unfit(f"the argument {given} is {value}, which does not fit the type {kind}")
    return value
