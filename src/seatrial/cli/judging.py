"""Commands that judge a run: gate, regrade and labels."""

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.options import MovedSuite, RunFolder
from seatrial.cli.shared.selecting import Exclude, Format, Preset, RulesFile, rules_of


def gate(
    run: RunFolder,
    rules: RulesFile = None,
    preset: Preset = None,
    flag: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Move a red flag of the readiness preset. Repeatable."),
    ] = None,
    against: Annotated[Path | None, typer.Option(metavar="RUN", help="An earlier run, not to fall behind.")] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Repeatable.")] = None,
    exclude: Exclude = None,
    format: Annotated[Format, typer.Option(metavar="text|json|markdown", help="Of standard output.")] = Format.text,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a Markdown summary.")] = None,
) -> None:
    """Give the release verdict: exit 0 for pass, 1 for fail, 3 for inconclusive.

    The run keeps the verdict, and its reports show it from then on.

    Example: seatrial gate runs/first --preset reversible --junit gate.xml
    """
    from seatrial.batteries import preset_gates
    from seatrial.cli.shared.pages import renew_page
    from seatrial.gates.release import gate_run
    from seatrial.gates.stored import keep_verdict, read_results
    from seatrial.report import verdicts
    from seatrial.report.output import as_json, deliver
    from seatrial.store.reader import StoredRun

    given = rules_of(rules, preset)
    stored = StoredRun(run)
    earlier = None if against is None else StoredRun(against)
    results = None if exclude else read_results(stored)
    verdict = gate_run(
        stored,
        given,
        against=earlier,
        agents=agent or (),
        exclude=exclude or (),
        results=results,
        flags=flag or (),
        gates=preset_gates(),
    )
    try:
        keep_verdict(stored, verdict)
    except OSError as error:
        say(f"Warning: the verdict wasn't saved in the run, so its report won't show it: {error.strerror}.")
    else:
        renew_page(stored, results)
    if junit is not None:
        deliver(verdicts.junit(verdict, stored.manifest.name), junit)
    if markdown is not None:
        deliver(verdicts.markdown(verdict, run), markdown)
    views = {"text": verdict.text, "markdown": verdicts.markdown(verdict, run), "json": as_json(verdicts.data(verdict))}
    print(views[format])
    raise typer.Exit(verdict.exit_code)


def regrade(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the regraded run.", show_default=False)],
    suite: MovedSuite = None,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="People's verdicts on its rubrics. Repeatable.")
    ] = None,
) -> None:
    """Judge a run again with today's checks and findings, calling no agent.

    Example: seatrial regrade runs/first --out runs/first-regraded
    """
    from seatrial.cli.shared.running import conclude
    from seatrial.gates.stored import read_results
    from seatrial.store.reader import StoredRun
    from seatrial.suite.running.regrading import regrade_run

    for note in regrade_run(StoredRun(run), out, suite, labels or ()):
        say(note)
    regraded = StoredRun(out)
    raise typer.Exit(conclude(regraded, read_results(regraded)))


def labels(
    run: RunFolder,
    output: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file.", show_default=False)],
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only this many episodes, by the seed.")
    ] = None,
    suite: MovedSuite = None,
) -> None:
    """Write a sheet on which people judge a run's episodes by its rubrics. `regrade --labels` reads it back.

    Example: seatrial labels runs/first --output ana.csv --sample 50
    """
    from seatrial.store.reader import StoredRun
    from seatrial.suite.load import load_suite
    from seatrial.suite.running.labels import write_sheet
    from seatrial.suite.running.manifests import source_of

    stored = StoredRun(run)
    rows = write_sheet(stored, load_suite(source_of(stored, suite)).experiment, sample, output)
    say(f"Wrote {rows:,} rows to {output}. Fill the verdict column with pass or fail.")
