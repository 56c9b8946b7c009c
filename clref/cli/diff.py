"""`clref diff`: compare two dumps, or two folders of them."""

import os

import click

from clref.cli.options import ignore_tail_option, json_option
from clref.cli.render import show
from clref.conformance.dumps.difference import compare_dumps
from clref.conformance.dumps.folders import compare_folders
from clref.conformance.dumps.reading import read_dump
from clref.layouts.errors import InputError


@click.command()
@click.argument("first", metavar="A", type=click.Path(exists=True))
@click.argument("second", metavar="B", type=click.Path(exists=True))
@click.option("--layout", metavar="LAYOUT", help="The layout of both buffers.")
@click.option("--layout-a", metavar="LAYOUT", help="The layout of A alone.")
@click.option("--layout-b", metavar="LAYOUT", help="The layout of B alone.")
@click.option(
    "--ulp",
    metavar="N",
    type=click.IntRange(0, 2**63),
    default=0,
    help="The number of steps by which two values may differ. Default: 0.",
)
@click.option("--strict", is_flag=True, help="Also fail on a difference in padding or spare lanes.")
@click.option("--order", metavar="LOG", help="For folders: a log that names the layers as they ran.")
@ignore_tail_option
@json_option
def command(
    first: str,
    second: str,
    layout: str | None,
    layout_a: str | None,
    layout_b: str | None,
    ulp: int,
    strict: bool,
    order: str | None,
    ignore_tail: bool,
    as_json: bool,
) -> None:
    """Compare two dumps, or two folders of dumps, by coordinate and region."""
    if os.path.isdir(first) != os.path.isdir(second):
        raise InputError("one of A and B is a folder; give two files or two folders")
    if os.path.isdir(first):
        if layout or layout_a or layout_b:
            raise InputError("a layout describes one file; compare that pair on its own")
        folders = compare_folders(first, second, log=order, ulp=ulp, strict=strict, ignore_tail=ignore_tail)
        show(folders, as_json, folders.verdict)
    if order:
        raise InputError("--order sorts the files of two folders; leave it out for two files")
    ours = read_dump(first, layout_a or layout, ignore_tail=ignore_tail)
    theirs = read_dump(second, layout_b or layout, ignore_tail=ignore_tail)
    difference = compare_dumps(ours, theirs, ulp, strict)
    show(difference, as_json, "pass" if difference.passed else "fail")
