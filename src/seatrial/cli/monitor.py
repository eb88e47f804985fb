from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.log_options import Mapping, Outcomes, PassAt, Score, Writes

_EXITS = {"ok": Exit.PASSED, "breach": Exit.FAILED, "inconclusive": Exit.INCONCLUSIVE}


def command(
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
    from seatrial.core.terminal import printable
    from seatrial.core.values import as_text
    from seatrial.exchange.importing.importer import parse_mapping
    from seatrial.exchange.importing.records import Reading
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
