"""The `seatrial` command: its list of commands, and how each kind of error leaves."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from seatrial.cli.exits import Exit, say
from seatrial.core.errors import InputError, ServiceError

# Each is a module here, in the order that --help lists them. `import` and `list` have a trailing underscore.
COMMANDS = [
    "demo",
    "init",
    "check",
    "run",
    "serve",
    "report",
    "show",
    "compare",
    "gate",
    "explain",
    "labels",
    "hunt",
    "shrink",
    "replay",
    "curriculum",
    "regrade",
    "export",
    "import_",
    "shadow",
    "monitor",
    "incident",
    "list_",
]

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _module in COMMANDS:
    app.command(_module.removesuffix("_"))(import_module(f"seatrial.cli.{_module}").command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"seatrial {version('seatrial')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Stress-test a tool-using agent: the same tasks, clean and under faults.

    Example: seatrial demo
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # files and pipes get UTF-8, and a terminal what it can show
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        app(prog_name="seatrial")
    except InputError as error:
        say(f"error: {error}")
        sys.exit(Exit.BAD_INPUT)
    except ServiceError as error:
        say(f"error: {error}")
        sys.exit(Exit.BROKEN)
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        import traceback

        # Python's own exit code would be 1, which says that the agent failed.
        say(f"{traceback.format_exc()}error: Seatrial itself failed; please report the traceback above")
        sys.exit(Exit.BROKEN)
