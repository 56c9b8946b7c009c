"""The `clref` command: it finds a subcommand, and runs it."""

import importlib
from typing import Any

import click

import clref
from clref.cli.endings import ending_in_one_line
from clref.layouts.errors import unknown

# Each is a module of this package with a `command`, imported only when used so that start-up stays short.
COMMANDS = (
    *("check", "init", "verify", "inspect", "replay", "vectors"),
    *("explain", "map", "translate", "convert", "diff", "identify"),
    *("select", "formats", "devices"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"clref.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        with ending_in_one_line(list(ctx.args)):
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(clref.__version__, prog_name="clref")
def main() -> None:
    """Ground truth for OpenCL kernels on clDNN and OpenVINO GPU memory layouts.

    The exit status is 0 if all is well, 1 for a wrong result, 2 for bad input, and 3 if the test could not
    run or proved nothing.
    """
