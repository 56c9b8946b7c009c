"""clref formats"""

import click

from clref.cli.options import json_option
from clref.cli.render import print_json, print_table
from clref.layouts.catalog import FORMATS
from clref.layouts.format_lookup import find_format, known_formats
from clref.layouts.views.format_table import COLUMNS, describe_format, table_row


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "with_later", is_flag=True, help="Also list the formats of later OpenVINO releases.")
@json_option
def command(names: tuple[str, ...], with_later: bool, as_json: bool) -> None:
    """List the built-in formats, or show the named ones."""
    formats = [find_format(name) for name in names] or (known_formats() if with_later else FORMATS.values())
    if as_json:
        print_json({"formats": [describe_format(format) for format in formats]})
    else:
        print_table(COLUMNS, map(table_row, formats))
