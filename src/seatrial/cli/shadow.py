from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.log_options import Mapping
from seatrial.cli.shared.options import Concurrency, MaxCost, MaxTokens, SuiteFile, Workers


def command(
    suite: SuiteFile,
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="Real requests, each with what was done.", show_default=False)
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. The default is under runs/.")
    ] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Repeatable.")] = None,
    reads: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="A tool, or glob, that only reads, so it may really run. Repeatable."),
    ] = None,
    mapping: Mapping = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out.")] = False,
    workers: Workers = 1,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Run agents on real requests without executing their writes, and compare those with what was done.

    Example: seatrial shadow suite.yaml requests.jsonl --reads get_order --out runs/shadow
    """
    from seatrial.core.terminal import printable
    from seatrial.exchange.importing.importer import parse_mapping
    from seatrial.exchange.importing.records import Reading
    from seatrial.production.shadow import summary
    from seatrial.production.shadow.suite import shadow_suite
    from seatrial.report.progress import Progress
    from seatrial.store.reader import StoredRun
    from seatrial.suite.running.launch import Options, launch

    reading = Reading(parse_mapping(mapping or ()))
    loaded = shadow_suite(suite, log, reading, agent or (), reads or ())
    say("\n".join([*reading.told(), summary.plan(loaded)]))
    with Progress(loaded.experiment.planned) as progress:
        launched = launch(loaded, Options(out, resume, workers, concurrency, max_cost, max_tokens), [progress])
    rows = summary.compare_run(StoredRun(launched.path), loaded)
    print(printable(summary.render(rows)))
    say(f"Every write is in {launched.path / summary.COMPARISON}.")
    if launched.stopped:
        say(f"The run stopped early: {launched.stopped}. To go on, repeat the command with --resume.")
        raise typer.Exit(Exit.INCONCLUSIVE)
    raise typer.Exit(Exit.BROKEN if any(row.agreed is None for row in rows) else Exit.PASSED)
