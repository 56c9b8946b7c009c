"""The Buffers and WorkSizes elements of a custom layer, as keys of a spec."""

import re
from typing import Any
from xml.etree.ElementTree import Element

from clref.conformance.specs.layer_rules import LATEST, Rules, attribute, index
from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.formulas.formula import Formula

_FORMATS = ("bfyx", "byxf", "fyxb", "yxfb")
_SIZE_MACROS = {"B": "BATCH_NUM", "F": "FEATURE_NUM", "Y": "SIZE_Y", "X": "SIZE_X"}
_FACTOR = re.compile(r"[0-9]+|INPUT0_DIMS\[[0-3]\]")


def buffer_keys(layer: Element, rules: Rules) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    arguments: dict[int, str] = {}
    elements = [each for each in layer.findall("Buffers/*") if each.tag in ("Tensor", "Data")]
    kinds = [_kind(each, rules) for each in elements]
    ports = sorted(
        {index(each, "port-index") for each, kind in zip(elements, kinds, strict=True) if kind == "output"}
    )
    _check_output_ports(ports, rules)
    for element, kind in zip(elements, kinds, strict=True):
        format = _format(element, rules)
        if kind == "internal":
            role = f"scratch{sum(key.startswith('scratch') for key in keys)}"
            keys[role] = {"bytes": _scratch_bytes(element, "input" in kinds, rules)}
        elif kind == "data":
            role = "bias" if "weights" in keys or element.get("name", "").startswith("bias") else "weights"
            keys[role] = {"format": "bfyx"}
            rules.refuse(f"it has a Data element, which is bound as {role} here; make it an input")
        else:
            port = index(element, "port-index")
            role = f"input{port}" if kind == "input" else f"output{ports.index(port) or ''}"
            keys.setdefault(role, {"format": list(_FORMATS) if format == "any" else format, "pad": "bfyx"})
        if arguments.setdefault(index(element, "arg-index"), role) != role:
            raise InputError(f"two buffers have arg-index={quote(element.get('arg-index'))}")
    if not ports or sorted(arguments) != list(range(len(arguments))):
        raise InputError(f"Buffers needs an output, and each arg-index from 0 up; it has {sorted(arguments)}")
    for role, table in keys.items():
        if role.startswith("output") and isinstance(table["format"], list):
            table["format"] = "input0" if "input0" in keys else "bfyx"
    return {**keys, "args": [arguments[place] for place in sorted(arguments)]}


def _kind(element: Element, rules: Rules) -> str:
    if element.tag == "Data":
        return "data"
    written = attribute(element, "type")
    if (kind := written.strip().lower()) not in ("input", "output", "internal"):
        raise unknown("type of Tensor", written, ("input", "output", "internal"))
    if written != kind:
        rules.refuse(f'a Tensor has type={quote(written)}; write "{kind}"')
    return kind


def _format(element: Element, rules: Rules) -> str:
    written, known = element.get("format", "bfyx"), (*_FORMATS, "any")
    if (format := written.strip().lower()) not in known:
        raise unknown("format", written, map(str.upper, known), "a blocked format needs a TOML spec")
    if written not in (format, format.upper()):
        rules.refuse(f'a Tensor has format={quote(written)}; write "{format.upper()}"')
    return format


def _check_output_ports(ports: list[int], rules: Rules) -> None:
    if len(ports) > 1:
        rules.refuse("it has several outputs, which only later releases have", (2021,))
    if len(ports) == 1 and ports[0]:
        rules.refuse(f'the only output has port-index="{ports[0]}"; outputs count from 0', (LATEST,))
    elif ports != list(range(len(ports))):
        rules.refuse(f"the outputs have the ports {ports}; number them from 0 up, without a gap")


def _scratch_bytes(element: Element, has_input: bool, rules: Rules) -> str:
    """OpenVINO multiplies the numbers that the factors start with, and counts elements of input 0."""
    text = attribute(element, "size")
    rules.refuse("it has an internal buffer, which only later releases have", (2021,))
    if "port-index" not in element.attrib:
        rules.refuse("an internal Tensor has no port-index; number them from 0 up")
    starts = [_FACTOR.match(each) for each in "".join(text.split()).split("*")]
    product = "*".join(each[0] for each in starts if each)
    if not all(starts):
        rules.refuse(f"an internal Tensor has size={quote(text)}; multiply only numbers and INPUT0_DIMS[N]")
    elif product != "".join(text.split()) and rules.differs(f"reads size={quote(text)} as {product}"):
        text = product
    names = list(_SIZE_MACROS.values())
    count = re.sub(
        r"(INPUT\d+|OUTPUT[1-9]\d*|OUTPUT)0?_DIMS\[([0-3])\]", lambda at: f"{at[1]}_{names[int(at[2])]}", text
    )
    rules.notes.append(f"the internal buffer holds {text} elements of input 0's type, as in OpenVINO")
    return f"{'INPUT0' if has_input else 'OUTPUT'}_TYPE_SIZE * ({count})"


def work_size_keys(element: Element | None, rules: Rules) -> dict[str, str]:
    given = {} if element is None else element.attrib
    tensor = _size_source(given.get("dim", ""), rules)
    global_size, local_size = (
        [
            re.sub("[BFYX]", lambda letter: f"{tensor}_{_SIZE_MACROS[letter[0]]}", each)
            for each in _formulas(key, given.get(key, ""), rules)
        ]
        for key in ("global", "local")
    )
    global_size = global_size or ["OUTPUT_LENGTH"]
    if local_size:
        local_size = [*local_size, "1", "1"][: len(global_size)]
    return {"global_size": ",".join(global_size), "local_size": ",".join(local_size)}


def _size_source(dim: str, rules: Rules) -> str:
    """The tensor whose extents B, F, Y and X are."""
    if not (match := re.fullmatch(r"output|input(?:,\s*([0-9]{1,2}))?", dim.strip() or "output")):
        raise InputError(f'WorkSizes has dim={quote(dim)}; OpenVINO takes "output", "input" or "input,N"')
    if dim != dim.strip() and not match[1]:
        rules.refuse(f"WorkSizes has dim={quote(dim)}; take the blanks out")
    if match[0] == "output" or rules.differs(
        f'takes B, F, Y and X from the output in spite of dim="{match[0]}"'
    ):
        return "OUTPUT"
    return f"INPUT{int(match[1] or 0)}"


def _formulas(key: str, text: str, rules: Rules) -> list[str]:
    where = f"WorkSizes has {key}={quote(text)}"
    if not re.fullmatch(r"[\sBFYXbfyx0-9+*/%(),-]*", text) or re.search(r"(^|[(,*/%+-])\s*[-+/]", text):
        raise InputError(f"{where}; OpenVINO takes numbers, B F Y X, + - * / % and ( )")
    if re.search(r"\s(,|$)", text):
        rules.refuse(f"{where}, where a formula ends in a blank; take it out")
    formulas = text.upper().strip().removesuffix(",").split(",") if text.strip() else []
    for each in formulas:
        try:
            formula = Formula.parse(each)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        try:
            formula.evaluate(dict.fromkeys(formula.names, 1))
        except InputError:
            rules.refuse(f"{where}, and tries that with every size 1, which divides by zero")
    return formulas
