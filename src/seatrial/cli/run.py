from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.options import Concurrency, MaxCost, MaxTokens, SuiteFile, Tasks


def command(
    suite: SuiteFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. The default is under runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out, or this suite's latest.")] = False,
    task: Tasks = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Repeatable.")] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this condition, and the baseline. Repeatable.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", min=1, help="In place of the suite's trials.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Worker processes: 1, or on Ray one for each CPU.")
    ] = None,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    until_decided: Annotated[
        bool, typer.Option("--until-decided", help="Stop as soon as the suite's gate passes or fails.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster. `local` starts one.")
    ] = None,
    otlp_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Also send each episode as a trace to this OTLP/HTTP endpoint.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the episodes and estimate their cost.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run one episode in this process, with no deadline, and show it.")
    ] = False,
    trial: Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="Which trial --debug runs.")] = 0,
) -> None:
    """Run a suite, clean and under faults, and apply its gate.

    Example: seatrial run suite.yaml --out runs/first
    """
    from seatrial.cli.shared import debugging, running
    from seatrial.cli.shared.forecast import forecast
    from seatrial.exchange.otel.live import live_export
    from seatrial.suite.load import Source, load_suite
    from seatrial.suite.running.launch import Options

    loaded = load_suite(Source(suite, None, task or (), agent or (), condition or (), trials))
    if dry_run:
        print(forecast(loaded))
    elif debug:
        raise typer.Exit(debugging.debug(loaded, trial, out))
    else:
        options = Options(out, resume, workers, concurrency, max_cost, max_tokens, ray, until_decided)
        with live_export(otlp_endpoint, loaded.experiment.name, say) as sinks:
            raise typer.Exit(running.conduct(loaded, options, sinks))
