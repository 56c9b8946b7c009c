"""OpenVINO's custom-layer XML, read into a spec."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from clref.conformance.specs.defines import LAYER_2021, LAYER_2026, LAYER_MIXED
from clref.conformance.specs.layer_arrays import with_arrays_that_build
from clref.conformance.specs.layer_launch import buffer_keys, work_size_keys
from clref.conformance.specs.layer_rules import Rules, attribute
from clref.conformance.specs.layer_xml import top_level_elements
from clref.conformance.specs.spec import Spec, changed, load_spec, make_spec
from clref.layouts.dtypes import F16, F32
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.system.files import read_text

EVERY_TENSOR = "default"
"""The key, in a table of types by tensor, for those that it does not name."""
_MACROS = {None: LAYER_MIXED, 2021: LAYER_2021, 2026: LAYER_2026}
_C_TYPES = ("f32", "f16", "i8", "u8", "i32", "i64")
_HALF_NOTE = "tested in f32, but OpenVINO runs layers in f16 unless told otherwise; try --dtype f16 too"


def read_spec(path: Path | str | None, keys: Mapping[str, Any]) -> Spec:
    """A TOML or XML file with some keys replaced, or only keys."""
    if path is not None and Path(path).suffix.lower() == ".xml":
        return load_layer(path, **keys)
    if needless := [key for key in ("openvino", "layer") if keys.get(key) is not None]:
        raise InputError(f"{needless[0]} has a meaning only for the XML file of a custom layer; leave it out")
    if path is not None:
        return load_spec(path, **_with_types_by_tensor(keys))
    others = dict(keys)
    types = {"dtype": others.pop("dtype")} if "dtype" in keys else {}
    return make_spec(changed(others, _with_types_by_tensor(types)), Path())


def _with_types_by_tensor(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A table under `dtype` goes to the tables of the tensors."""
    if not isinstance(types := keys.get("dtype"), Mapping):
        return dict(keys)
    result = {"dtype": types[EVERY_TENSOR]} if EVERY_TENSOR in types else {}
    result |= {key: value for key, value in keys.items() if key != "dtype"}
    for name in types.keys() - {EVERY_TENSOR}:
        role = "output" if name == "output0" else name
        if not re.fullmatch(r"(input|output)[0-9]*|weights|bias", str(role)):
            raise InputError(
                f"dtype names {quote(name)}, which is no tensor; name one such as input1 or output"
            )
        result[role] = {**result.get(role, {}), "dtype": types[name]}
    return result


def load_layer(
    path: Path | str,
    layer: str | None = None,
    dtype: str | Mapping[str, str] = "f32",
    params: Mapping[str, Any] | None = None,
    openvino: int | str | None = None,
    **changes: Any,
) -> Spec:
    """`params` are the operation's attributes. Other keys are those of a spec."""
    path, rules, params = Path(path), Rules.of(openvino), dict(params or {})
    text = read_text(path, "the layer file")
    types = {EVERY_TENSOR: "f32", **dtype} if isinstance(dtype, Mapping) else dtype
    if "output0" in changes:
        changes["output"] = {**changes.get("output", {}), **changes.pop("output0")}
    changes = _with_types_by_tensor({"dtype": types, **changes})
    try:
        element = _find_layer(text, layer, rules)
        keys = _keys(element, params, rules)
        if strays := [key for key in changes if re.match("input|output", key) and key not in keys]:
            raise unknown("tensor", strays[0], [key for key in keys if re.match("input|output", key)])
        spec = make_spec(changed(keys, changes), path.parent)
        macros = spec.macros if spec.macros == "none" else _MACROS[rules.release]
        spec = dataclasses.replace(spec, name=element.attrib["name"], is_custom_layer=True, macros=macros)
        _check_types(spec, rules)
        spec = with_arrays_that_build(spec, rules, _unset(element, params, spec, rules))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return dataclasses.replace(spec, notes=tuple(rules.notes))


def _find_layer(text: str, name: str | None, rules: Rules) -> Element:
    elements = top_level_elements(text)
    if others := [each.tag for each in elements if each.tag != "CustomLayer"]:
        raise InputError(
            f"it has the top-level element {quote(others[0])}; OpenVINO takes only CustomLayer there"
        )
    layers = {attribute(each, "name"): each for each in elements if attribute(each, "type") == "SimpleGPU"}
    if not layers:
        raise InputError('it has no CustomLayer with type="SimpleGPU"')
    if name is None and len(layers) > 1:
        raise InputError(f"it has the layers {', '.join(layers)}; choose one with --layer")
    if name is not None and name not in layers:
        raise unknown("layer", name, layers)
    found = layers[name or next(iter(layers))]
    if attribute(found, "version").strip() != "1":
        raise InputError(f'the layer has version={quote(found.get("version"))}; OpenVINO takes only "1"')
    if any((each.get("type"), each.get("version", "").strip()) != ("SimpleGPU", "1") for each in elements):
        rules.refuse('another layer of the file lacks type="SimpleGPU" or version="1"; move it out')
    return found


def _keys(layer: Element, params: Mapping[str, Any], rules: Rules) -> dict[str, Any]:
    if (kernel := layer.find("Kernel")) is None:
        raise InputError("the layer has no Kernel element")
    used = [each.attrib["param"] for each in kernel.findall("Define") if "param" in each.attrib]
    if unused := params.keys() - set(used):
        raise unknown("param", min(unused), used or ["(the layer has none)"])
    options = layer.find("CompilerOptions")
    return {
        "source": [attribute(each, "filename") for each in kernel.findall("Source")] or None,
        "entry": attribute(kernel, "entry"),
        "options": "" if options is None else options.get("options", ""),
        "defines": dict(_define(each, params, rules.notes) for each in kernel.findall("Define")),
        "params": {name: _number(value) for name, value in params.items()},
        **buffer_keys(layer, rules),
        **work_size_keys(layer.find("WorkSizes"), rules),
    }


def _check_types(spec: Spec, rules: Rules) -> None:
    types = {dtype for role in spec.tensors for dtype in spec.dtypes(role)}
    if foreign := sorted({each.name for each in types}.difference(_C_TYPES)):
        rules.refuse(f"a tensor has the type {foreign[0]}; choose from {', '.join(_C_TYPES)}")
    if F32 in types and F16 not in types:
        rules.notes.append(_HALF_NOTE)


def _unset(layer: Element, params: Mapping[str, Any], spec: Spec, rules: Rules) -> dict[str, str]:
    """The defines that got no value, by the attribute that they wait for."""
    unset = {}
    for element in layer.findall("Kernel/Define"):
        name, param = element.attrib["name"].strip(), element.get("param")
        is_empty = spec.defines.get(name) in ("", "(int[]) {}", "(float[]) {}")
        if param and param not in params and "default" not in element.attrib and is_empty:
            unset[param] = name
            rules.warn(f"the Define {name} has no default, so it is empty; give --param {param}=VALUE")
    return unset


def _define(element: Element, params: Mapping[str, Any], notes: list[str]) -> tuple[str, str]:
    match = re.fullmatch(r"\s*(\w+(?:\([^)]*\))?)\s*(.*)", attribute(element, "name"), re.DOTALL)
    if not match:
        raise InputError(f"a Define has the name {quote(element.get('name'))}, which is no name for a macro")
    value, kind = element.get("default", ""), element.get("type", "")
    if element.get("param") in params:
        given = _number(params[element.attrib["param"]])
        items = given if isinstance(given, list) else [given]
        # OpenVINO prints a float attribute with six decimals.
        is_float = [
            isinstance(each, float) or (isinstance(each, int) and kind.startswith("float")) for each in items
        ]
        texts = [f"{each:.6f}" if flag else str(each) for each, flag in zip(items, is_float, strict=True)]
        value = ",".join(texts)
        if any(
            isinstance(each, float) and float(text) != each for each, text in zip(items, texts, strict=True)
        ):
            notes.append(f"OpenVINO passes floats with six decimals, so {match[1]} is {value}")
    if kind in ("int[]", "float[]"):
        value = f"({kind}) {{{value}}}"
    return match[1], f"{match[2]} {value}".strip()


def _number(value: Any) -> Any:
    """An attribute from the command line, as what it looks like."""
    if isinstance(value, list | tuple) or (isinstance(value, str) and "," in value):
        return [_number(each) for each in (value.split(",") if isinstance(value, str) else value)]
    for kind in (int, float) if isinstance(value, str) else ():
        try:
            return kind(value)
        except ValueError:
            continue
    return value
