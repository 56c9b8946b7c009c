"""`clref explain`: offset arithmetic, term by term."""

import re

import click

from clref.cli.layout_text import read_argument, read_layout
from clref.cli.options import json_option, tensor_option
from clref.cli.render import show
from clref.layouts.errors import InputError
from clref.layouts.notation import find_tensors, read_coordinate
from clref.layouts.views.explanation import explain, explain_each


class _Number(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A whole number in decimal or, as debuggers print addresses, in hexadecimal."""

    name = "number"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not re.fullmatch("[-+]?([0-9]{1,99}|0[xX][0-9a-fA-F]{1,99})", value):
            self.fail("give a whole number, like 731 or 0x2db", param, ctx)
        return int(value, 16 if "x" in value.lower() else 10)


@click.command()
@click.argument("text", metavar="LAYOUT")
@click.option("--at", metavar="b=1,f=16", help="Work out the offset of a coordinate; missing axes are 0.")
@click.option(
    "--offset", metavar="N", type=_Number(), help="Say what lies at an offset in elements (bits for bin)."
)
@click.option("--byte", metavar="N", type=_Number(), help="Say what lies at an offset in bytes.")
@click.option("--formula", metavar="EXPR", help="Check a C index expression over b, f, y, x and B, F, Y, X.")
@click.option("--assume", metavar="EXPR", help="Try the formula only where this holds, like 'F % 16 == 0'.")
@click.option(
    "--index-type",
    type=click.Choice(["int", "uint", "long", "ulong"]),
    help="The C type of the formula's variables. Default: int, or long if offsets need it.",
)
@tensor_option
@json_option
def command(
    text: str,
    at: str | None,
    offset: int | None,
    byte: int | None,
    formula: str | None,
    assume: str | None,
    index_type: str | None,
    tensor: str | None,
    as_json: bool,
) -> None:
    """Show a layout's strides, sizes and index formula.

    LAYOUT is like f16:b_fs_yx_fsv16:2x17x3x5:y=1,x=1+2, or pasted from a log; - reads standard input.
    """
    questions = sum(question is not None for question in (at, offset, byte, formula))
    if questions > 1:
        raise InputError("give only one of --at, --offset, --byte and --formula")
    if formula is None and (assume is not None or index_type):
        raise InputError("--assume and --index-type describe a formula; give --formula too")
    text = read_argument(text)
    if not questions and tensor is None and len(find_tensors(text)) > 1:
        tensors = explain_each(text)
        show(tensors, as_json, "error" if tensors.has_problem else "pass")
    layout = read_layout(text, tensor)
    if formula is not None:
        from clref.conformance.debugger.formula_check import check_formula

        report = check_formula(layout, formula, assume=assume, type=index_type)
        show(report, as_json, "pass" if report.passed else "fail")
    explanation = explain(layout)
    if at is not None:
        show(explanation.at(**read_coordinate(at)), as_json)
    elif offset is not None:
        show(explanation.at_offset(offset), as_json)
    elif byte is not None:
        show(explanation.at_byte(byte), as_json)
    else:
        show(explanation, as_json)
