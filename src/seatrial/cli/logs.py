"""Commands for logs and production: import, export, shadow, monitor and incident."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import (
    Concurrency,
    Mapping,
    MaxCost,
    MaxTokens,
    Outcomes,
    PassAt,
    RunFolder,
    Score,
    SuiteFile,
    Workers,
    Writes,
)
from seatrial.core.text import count


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run.", show_default=False)],
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="jsonl, csv, tau-bench, tau2, enterpriseops, inspect, otlp, jaeger or tempo. Detected by default.",
        ),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The agent's name: once, or once for each file.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The condition's name: once, or once for each file.")
    ] = None,
    mapping: Mapping = None,
    outcomes: Outcomes = None,
    score: Score = None,
    pass_at: PassAt = None,
    writes: Writes = None,
) -> None:
    """Make a run from exported episodes, a table, or another tool's results or traces.

    Example: seatrial import results.csv --map success=Passed --out runs/imported
    """
    from seatrial.interop.importing.importer import Sources, import_run, parse_mapping
    from seatrial.interop.importing.records import Reading

    reading = Reading(parse_mapping(mapping or ()), score, pass_at)
    support = import_run(Sources(files, format_, agent or (), condition or (), outcomes, writes or (), reading), out)
    errored = f", {support.errored:,} of them errored" if support.errored else ""
    say(f"Imported {count(support.episodes, 'episode')}{errored}.")
    for note in reading.told():
        say(note)
    if gaps := list(support.gaps()):
        say("The data can't support every metric:\n" + "\n".join(f"  no {what}: {lost}" for what, lost in gaps))
    say(f"Next: seatrial report {shlex.quote(str(out))}")


def export(
    run: RunFolder,
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="jsonl|json|csv|steplog|otlp",
            help="A line for each episode (the default), a file for each, a table of all steps, a line for each "
            "decision, or traces.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file, or for json a folder. The default is standard output.")
    ] = None,
    otlp_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the traces to this OTLP/HTTP endpoint instead.")
    ] = None,
) -> None:
    """Write a run's episodes out, for other tools.

    Example: seatrial export runs/first --format csv --output steps.csv
    """
    from seatrial.core.errors import InputError
    from seatrial.interop.exporting.exporter import export_run, send_run
    from seatrial.store.reader import StoredRun

    stored = StoredRun(run)
    if otlp_endpoint is None:
        export_run(stored, format_, output)
    elif output is None and format_ in (None, "otlp"):
        say(f"Sent {send_run(stored, otlp_endpoint):,} traces.")
    else:
        raise InputError("--otlp-endpoint sends traces and writes no file, so leave out --format and --output")
    if (planned := stored.manifest.planned or 0) > len(stored):
        say(f"The run holds only {len(stored):,} of its {planned:,} episodes.")


def shadow(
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
    from seatrial.core.text import printable
    from seatrial.interop.importing.importer import parse_mapping
    from seatrial.interop.importing.records import Reading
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


_EXITS = {"ok": Exit.PASSED, "breach": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}


def monitor(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A file or folder of traces, or - for a pipe.", show_default=False)
    ],
    follow: Annotated[bool, typer.Option("--follow", help="Keep reading as it grows, until a breach.")] = False,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Limits in place of the defaults.")] = None,
    window: Annotated[
        str | None, typer.Option(metavar="N|TIME", help="Episodes, or a time such as 15m. The default is 1000.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The reference for success and escalations.")
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Which of the reference's agents.")] = None,
    writes: Writes = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="A tool, or glob, that is against policy. Repeatable.")
    ] = None,
    on_breach: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run once, with the verdict as JSON on its standard input.")
    ] = None,
    format_: Annotated[str, typer.Option("--format", metavar="text|json", help="How to print the verdict.")] = "text",
    mapping: Mapping = None,
    outcomes: Outcomes = None,
    score: Score = None,
    pass_at: PassAt = None,
) -> None:
    """Apply rollback rules to production traces. Exit 1 at a breach, and 3 if a rule can't be checked.

    Example: seatrial monitor traces.jsonl --follow --writes refund --against runs/release --on-breach ./roll-back
    """
    from seatrial.core.errors import InputError, unknown
    from seatrial.core.secrets import redact
    from seatrial.core.text import printable
    from seatrial.core.values import as_text
    from seatrial.interop.importing.importer import parse_mapping
    from seatrial.interop.importing.records import Reading
    from seatrial.production.monitor import arrivals, watch
    from seatrial.store.reader import StoredRun

    is_live = follow or str(log) == "-"
    if format_ not in ("text", "json"):
        raise InputError(f"--format: {unknown('format', format_, ('text', 'json'))}")
    if is_live and outcomes is not None:
        raise InputError("--outcomes needs a finished log. Live traces must carry their own outcome")
    policy = watch.load_policy(rules, window=window, writes=writes, forbidden_tools=forbid)
    action = None if on_breach is None else watch.parse_command(on_breach)
    reading = Reading(parse_mapping(mapping or ()), score, pass_at)
    monitor = watch.Monitor(
        policy, {} if against is None else watch.reference_counts(StoredRun(against), agent, policy)
    )
    episodes = (
        arrivals.live(log, policy, reading, say) if is_live else arrivals.recorded(log, policy, reading, outcomes)
    )
    interrupted = False
    try:
        monitor.watch(episodes, stop_at_breach=is_live)
    except KeyboardInterrupt:
        interrupted = True
    report = monitor.report()
    # The command comes first: a closed terminal or pipe must not stop a rollback.
    failure = watch.run_command(action, report) if action and report["verdict"] == "breach" else None
    if failure:
        say(f"error: {failure}")
    print(redact(as_text(report) if format_ == "json" else printable(watch.render(report))))
    raise typer.Exit(Exit.INTERRUPTED if interrupted else _EXITS[report["verdict"]])


def incident(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Traces, rows or a run.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the draft suite.", show_default=False)],
    episode: Annotated[
        str | None, typer.Argument(metavar="[EPISODE]", help="A trace's or episode's id, unless only one failed.")
    ] = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A key, or glob, to mask beside emails and secrets. Repeatable."),
    ] = None,
    writes: Writes = None,
    agent: Annotated[
        str | None, typer.Option(metavar="FILE.py:FN", help="Your agent. The default is a scripted stand-in.")
    ] = None,
    mapping: Mapping = None,
    outcomes: Outcomes = None,
    score: Score = None,
    pass_at: PassAt = None,
) -> None:
    """Turn a failed production trace into a draft suite, with its replies recorded and its errors as faults.

    Example: seatrial incident traces.jsonl --writes refund --mask name --out incidents/double-refund
    """
    from seatrial.interop.importing.importer import parse_mapping
    from seatrial.interop.importing.records import Reading
    from seatrial.production.incident.folder import choose, write_incident
    from seatrial.production.logs import read_log

    episodes = (each for each, _ in read_log(log, Reading(parse_mapping(mapping or ()), score, pass_at), outcomes))
    chosen = choose(episodes, episode, writes or (), log)
    for note in write_incident(chosen, out, mask or (), writes or (), agent):
        say(note)
    say(f"Next: read and edit the draft, then seatrial run {shlex.quote(str(out / 'suite.yaml'))}")
