"""OpenVINO's custom-layer XML, read into a spec."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from clref.conformance.specs.spec import Spec, changed, load_spec, make_spec
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.system.files import read_text

_FORMATS = ("bfyx", "byxf", "fyxb", "yxfb")
_SIZE_MACROS = {"B": "BATCH_NUM", "F": "FEATURE_NUM", "Y": "SIZE_Y", "X": "SIZE_X"}
_HALF_NOTE = "tested in f32, but OpenVINO runs layers in f16 unless told otherwise; try --dtype f16 too"


def read_spec(path: Path | str | None, keys: Mapping[str, Any]) -> Spec:
    """A TOML or XML file with some keys replaced, or only keys."""
    if path is None:
        return make_spec(keys, Path())
    return (load_layer if Path(path).suffix.lower() == ".xml" else load_spec)(path, **keys)


def load_layer(
    path: Path | str,
    layer: str | None = None,
    dtype: str = "f32",
    params: Mapping[str, Any] | None = None,
    **changes: Any,
) -> Spec:
    """`params` are the operation's attributes. Other keys are those of a spec."""
    path, notes = Path(path), list[str]()
    text = read_text(path, "the layer file")
    try:
        element = _find_layer(text, layer)
        keys = _keys(element, dtype, dict(params or {}), notes)
        spec = make_spec(changed(keys, changes), path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if str(dtype).strip().lower() in ("f32", "float32"):
        notes.append(_HALF_NOTE)
    return dataclasses.replace(spec, name=element.attrib["name"], is_custom_layer=True, notes=tuple(notes))


def _find_layer(text: str, name: str | None) -> Element:
    # The layers have no common root. Inside one, a DOCTYPE is an error, so no entity is ever expanded.
    try:
        root = ElementTree.fromstring(f"<layers>{re.sub(r'<[?]xml[^>]*[?]>', '', text)}</layers>")
    except ElementTree.ParseError as error:
        raise InputError(f"it is not valid XML: {error}") from None
    if others := [each.tag for each in root if each.tag != "CustomLayer"]:
        raise InputError(
            f"it has the top-level element {quote(others[0])}; OpenVINO takes only CustomLayer there"
        )
    layers = {_attribute(each, "name"): each for each in root if _attribute(each, "type") == "SimpleGPU"}
    if not layers:
        raise InputError('it has no CustomLayer with type="SimpleGPU"')
    if name is None and len(layers) > 1:
        raise InputError(f"it has the layers {', '.join(layers)}; choose one with --layer")
    if name is not None and name not in layers:
        raise unknown("layer", name, layers)
    found = layers[name or next(iter(layers))]
    if _attribute(found, "version").strip() != "1":
        raise InputError(f'the layer has version={quote(found.get("version"))}; OpenVINO takes only "1"')
    return found


def _keys(layer: Element, dtype: str, params: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    if (kernel := layer.find("Kernel")) is None:
        raise InputError("the layer has no Kernel element")
    used = [each.attrib["param"] for each in kernel.findall("Define") if "param" in each.attrib]
    if unused := params.keys() - set(used):
        raise unknown("param", min(unused), used or ["(the layer has none)"])
    options = layer.find("CompilerOptions")
    return {
        "source": [_attribute(each, "filename") for each in kernel.findall("Source")] or None,
        "entry": _attribute(kernel, "entry"),
        "options": "" if options is None else options.get("options", ""),
        "defines": dict(_define(each, params, notes) for each in kernel.findall("Define")),
        "params": {name: _number(value) for name, value in params.items()},
        **_buffers(layer, dtype, notes),
        **_work_sizes(layer.find("WorkSizes"), notes),
    }


def _define(element: Element, params: Mapping[str, Any], notes: list[str]) -> tuple[str, str]:
    match = re.fullmatch(r"\s*(\w+(?:\([^)]*\))?)\s*(.*)", _attribute(element, "name"), re.DOTALL)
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


def _buffers(layer: Element, dtype: str, notes: list[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    arguments: dict[int, str] = {}
    for element in layer.findall("Buffers/*"):
        kind = "data" if element.tag == "Data" else _attribute(element, "type").lower()
        format = element.get("format", "bfyx").lower()
        if format not in (*_FORMATS, "any"):
            raise unknown(
                "format",
                element.get("format"),
                [each.upper() for each in (*_FORMATS, "any")],
                "a blocked format needs a TOML spec",
            )
        if kind == "internal":
            role = f"scratch: 8 * ({_scratch_size(_attribute(element, 'size'))})"
        elif kind == "data":
            role = "bias" if "weights" in keys or element.get("name", "").startswith("bias") else "weights"
            keys[role] = {"dtype": dtype, "format": "bfyx"}
            notes.append(f"Data is bound as {role} here, but OpenVINO 2021 and later refuse it")
        elif kind in ("input", "output"):
            port = _index(element, "port-index")
            role = f"input{port}" if kind == "input" else "output"
            if role == "output" and role in keys:
                raise InputError("the layer has several outputs, but only one can be verified")
            if kind == "output" and port > 0:
                notes.append(f'the only output has port-index="{port}", which was taken as 0')
            keys[role] = {
                "dtype": dtype,
                "format": list(_FORMATS) if format == "any" else format,
                "pad": "bfyx",
            }
        else:
            raise unknown("type of Tensor", kind, ("input", "output", "internal"))
        if arguments.setdefault(_index(element, "arg-index"), role) != role:
            raise InputError(f"two buffers have arg-index={quote(element.get('arg-index'))}")
    if "output" not in keys or sorted(arguments) != list(range(len(arguments))):
        raise InputError(f"Buffers needs an output, and each arg-index from 0 up; it has {sorted(arguments)}")
    if isinstance(keys["output"]["format"], list):
        keys["output"]["format"] = "input0" if "input0" in keys else "bfyx"
    return {**keys, "args": [arguments[index] for index in sorted(arguments)]}


def _scratch_size(text: str) -> str:
    """Its unit is not documented, so the caller allows for the widest element."""
    names = list(_SIZE_MACROS.values())
    return re.sub(
        r"(INPUT\d+|OUTPUT)0??_DIMS\[([0-3])\]", lambda match: f"{match[1]}_{names[int(match[2])]}", text
    )


def _work_sizes(element: Element | None, notes: list[str]) -> dict[str, str]:
    given = {} if element is None else element.attrib
    match = re.fullmatch(r"output|input(?:,\s*(\d+))?", given.get("dim", "output").strip() or "output")
    if not match:
        raise InputError(
            f'WorkSizes has dim={quote(given["dim"])}; OpenVINO takes "output", "input" or "input,N"'
        )
    tensor = "OUTPUT" if match[0] == "output" else f"INPUT{int(match[1] or 0)}"
    sizes = {}
    for key in ("global", "local"):
        text = given.get(key, "")
        if not re.fullmatch(r"[\sBFYXbfyx0-9+*/%(),-]*", text) or re.search(r"(^|[(,*/%+-])\s*[-+/]", text):
            raise InputError(
                f"WorkSizes has {key}={quote(text)}; OpenVINO takes numbers, B F Y X, + - * / % and ( )"
            )
        if text.strip() and re.search(r"\s(,|$)", text):
            notes.append(f"a formula in {key}={quote(text)} ends in a blank, which OpenVINO refuses")
        sizes[f"{key}_size"] = re.sub(
            "[BFYX]", lambda letter: f"{tensor}_{_SIZE_MACROS[letter[0]]}", text.upper()
        )
    return {**sizes, "global_size": sizes["global_size"].strip() or "OUTPUT_LENGTH"}


def _attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"a {element.tag} element lacks the attribute {name}")
    return element.attrib[name]


def _index(element: Element, name: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,2}\s*", text := _attribute(element, name)):
        raise InputError(f"a {element.tag} element has {name}={quote(text)}; give a number from 0 to 99")
    return int(text)
