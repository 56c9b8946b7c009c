"""Formats as rows for people, in the terminal and in the manual."""

from typing import Any

from clref.layouts.catalog import NAMES_OF_2019, name_of_2019
from clref.layouts.cldnn.host import format_code, has_host_api
from clref.layouts.format import Format

COLUMNS = ("code", "name", "kind", "storage order", "notes")


def describe_format(format: Format) -> dict[str, Any]:
    is_known = has_host_api(format)
    return {
        "name": format.name,
        "name_2019": name_of_2019(format) if is_known else None,
        "code": format_code(format) if is_known else None,
        "kind": format.kind,
        "axes": format.axes,
        "storage_order": format.storage_order,
        "align": dict(format.align),
        "swizzle": format.swizzle,
        "fixed": dict(format.fixed),
        "image_channels": format.image.channels if format.image else None,
    }


def table_row(format: Format) -> tuple[str, ...]:
    notes = [f"{axis.upper()} rounded up to {multiple}" for axis, multiple in format.align]
    notes += [f"{axis.upper()} = {extent}" for axis, extent in format.fixed]
    if format.swizzle:
        notes.append(f"b swizzled by {format.swizzle}")
    if format.image:
        notes.append(f"{format.image.channels}-channel image")
    if format.least_rank:
        notes.append("takes a 2-D shape too")
    if format.name in NAMES_OF_2019:
        notes.append(f"{NAMES_OF_2019[format.name]} in 2019")
    code = str(format_code(format)) if has_host_api(format) else "-"
    return code, format.name, format.kind, format.storage_order, ", ".join(notes)
