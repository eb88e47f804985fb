"""The `seatrial` command: its list of commands, and how each kind of error leaves."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, prepare_output, say
from seatrial.cli.shared.help import Overview, Page
from seatrial.core.errors import InputError, ServiceError

# As --help lists them. Each group is a module here, and each command a function in it.
COMMANDS = {
    ("Try your own agent", "trying"): {
        "try_": "Run any agent as it is, with faults between it and its backend.",
    },
    ("Start", "start"): {
        "demo": "See the whole job, offline, on the built-in gyms.",
        "init": "Write a small suite to edit.",
        "list_": "Show the built-in gyms, faults, profiles and batteries.",
    },
    ("Run", "running"): {
        "check": "Validate a suite, and prove its tasks.",
        "run": "Run a suite, clean and under faults.",
        "serve": "Keep a faulty gateway up, to try an agent by hand.",
    },
    ("Read the results", "results"): {
        "report": "Report on a run, as text, Markdown, JSON or HTML.",
        "show": "Show one episode: what happened, and what the agent was told.",
        "explain": "Say what a metric or a finding means.",
        "compare": "Compare two runs, or two agents.",
    },
    ("Judge", "judging"): {
        "gate": "Give the release verdict.",
        "regrade": "Judge a run again with today's checks, calling no agent.",
        "labels": "Write a sheet on which people judge episodes.",
    },
    ("Find failures", "hunting"): {
        "hunt": "Search for faults that make an agent fail.",
        "shrink": "Reduce a failed episode to its fewest faults.",
        "replay": "Run cases against today's agent, or play an episode again.",
        "curriculum": "Breed a harder suite.",
    },
    ("Logs and production", "logs"): {
        "import_": "Make a run from rows, tables or another tool's logs.",
        "export": "Write a run's episodes out.",
        "shadow": "Run agents on real requests, without executing their writes.",
        "monitor": "Apply rollback rules to production traces.",
        "incident": "Turn a failed production trace into a draft suite.",
    },
}

app = typer.Typer(
    cls=Overview, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for (_heading, _module), _summaries in COMMANDS.items():
    for _name, _summary in _summaries.items():
        _register = app.command(_name.removesuffix("_"), cls=Page, short_help=_summary, rich_help_panel=_heading)
        _register(getattr(import_module(f"seatrial.cli.{_module}"), _name))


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
    prepare_output()
    try:
        app(prog_name="seatrial")
    except InputError as error:
        say(f"error: {error}")
        sys.exit(Exit.BAD_INPUT)
    except ServiceError as error:
        say(f"error: {error}")
        sys.exit(Exit.BROKEN)
    except Exception:
        import traceback

        # Python's own exit code would be 1, which says that the agent failed.
        say(f"{traceback.format_exc()}error: Seatrial itself failed; please report the traceback above")
        sys.exit(Exit.BROKEN)
