"""Commands for getting started: demo, init and list."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import Concurrency, MaxCost, MaxTokens

SCRIPTED_NOTICE = (
    "The three scripted models differ only in how they meet a fault: naive stops at the first error,\n"
    "retry repeats the call, and careful first checks whether a write landed. To study a real model:\n"
    "  seatrial demo --model openai/NAME"
)


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. The default is under runs/.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="A real model, in place of the scripted ones.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's server, if it isn't the usual.")
    ] = None,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many of the gyms' tasks.")] = 100,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Repeats of each task and condition.")] = 3,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before calling a real model.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out, or the latest demo.")] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Worker processes. Offline, the default is up to 4.")
    ] = None,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """See how much clean success survives stress, on the built-in gyms. It runs offline unless you name a model.

    A real model gets 8,192 output tokens a task, and you see the estimated cost before it starts.

    Example: seatrial demo --out runs/demo
    """
    from seatrial.cli.shared import running
    from seatrial.cli.shared.forecast import forecast
    from seatrial.core.errors import InputError
    from seatrial.suite.built_in.study import study
    from seatrial.suite.load import SuiteSource, load_suite
    from seatrial.suite.running.launch import Options

    if base_url is not None and model is None:
        raise InputError("--base-url needs a --model to call there")
    suite = load_suite(SuiteSource(data=study(model, base_url, sample, trials)))
    offline = model is None or model.startswith("scripted/")
    workers = workers or (min(os.cpu_count() or 1, 4) if offline else 1)
    options = Options(out, resume, workers, concurrency, max_cost, max_tokens)
    if not offline:
        say(forecast(suite))
        if not yes and not sys.stdin.isatty():
            raise InputError("nothing was run. Add --yes to accept this estimate")
        if not yes and not typer.confirm("Run it?", err=True):
            raise typer.Exit(Exit.PASSED)
    code = running.conduct(suite, options)
    if model is None and code != Exit.INTERRUPTED:
        print(f"\n{SCRIPTED_NOTICE}")
    raise typer.Exit(code)


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.", show_default=False)] = Path(),
) -> None:
    """Write a small suite to edit: a world, tasks and an agent.

    Example: seatrial init my-suite
    """
    from shlex import quote

    from seatrial.suite.built_in.starter import write_starter

    files = write_starter(folder)
    suite = quote(str(folder / "suite.yaml"))
    print(f"Wrote {', '.join(str(file) for file in files)}. Next:\n  seatrial check {suite}\n  seatrial run {suite}")


class Topic(StrEnum):
    GYMS = "gyms"
    WORKFLOWS = "workflows"
    FAULTS = "faults"
    PROFILES = "profiles"
    BATTERIES = "batteries"


def list_(
    topic: Annotated[
        Topic | None, typer.Argument(metavar="[TOPIC]", help="Only gyms, faults, profiles, batteries or workflows.")
    ] = None,
) -> None:
    """Show the built-in gyms, faults, profiles and batteries.

    Example: seatrial list faults
    """
    from seatrial.suite.built_in.listing import listing

    print(listing([topic] if topic else [each for each in Topic if each != Topic.WORKFLOWS]))
