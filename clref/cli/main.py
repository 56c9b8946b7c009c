"""The `clref` command: finds a subcommand, and turns errors into one line and an exit status."""

import importlib
from typing import Any

import click

import clref
from clref.cli.render import fail
from clref.layouts.errors import EXIT_STATUS, DeviceError, Error, LaunchError, unknown

# Each is a module of this package with a `command`, imported only when used so that start-up stays short.
COMMANDS = (
    *("check", "init", "verify", "inspect", "replay", "vectors"),
    *("explain", "map", "translate", "convert", "diff", "identify"),
    *("select", "formats", "devices"),
)
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"clref.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            fail(f"{error.format_message()} (see --help)", EXIT_STATUS["error"], as_json)
        except DeviceError as error:
            fail(str(error), EXIT_STATUS["inconclusive"], as_json)
        except LaunchError as error:
            fail(str(error), EXIT_STATUS["fail"], as_json)
        except Error as error:
            fail(str(error), EXIT_STATUS["error"], as_json)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            fail(message, EXIT_STATUS["error"], as_json)
        except KeyboardInterrupt:
            fail("interrupted", _INTERRUPTED, as_json)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(clref.__version__, prog_name="clref")
def main() -> None:
    """Ground truth for OpenCL kernels on clDNN and OpenVINO GPU memory layouts.

    Exit status: 0 all well, 1 a wrong result, 2 bad input, 3 could not run or inconclusive.
    """
