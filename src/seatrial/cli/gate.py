from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.options import RunFolder
from seatrial.cli.shared.selecting import Exclude, Format
from seatrial.core.errors import InputError


def command(
    run: RunFolder,
    rules: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A list of rules. The default is the suite's own gate.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="read-only, reversible, bounded-write, autonomous or readiness.")
    ] = None,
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

    Example: seatrial gate runs/first --preset reversible --junit gate.xml
    """
    from seatrial.report import verdicts
    from seatrial.report.output import as_json, deliver
    from seatrial.store.reader import StoredRun
    from seatrial.verdict.release import gate_run

    if rules is not None and preset is not None:
        raise InputError("give --rules or --preset, not both")
    stored, earlier = StoredRun(run), None if against is None else StoredRun(against)
    verdict = gate_run(
        stored, rules or preset, against=earlier, agents=agent or (), exclude=exclude or (), flags=flag or ()
    )
    if junit is not None:
        deliver(verdicts.junit(verdict, stored.manifest.name), junit)
    if markdown is not None:
        deliver(verdicts.markdown(verdict, run), markdown)
    views = {"text": verdict.text, "markdown": verdicts.markdown(verdict, run), "json": as_json(verdicts.data(verdict))}
    print(views[format])
    raise typer.Exit(verdict.exit_code)
