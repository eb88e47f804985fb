"""Commands that read a run: report, show, explain and compare."""

import shutil
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.options import EpisodeId, RunFolder
from seatrial.cli.shared.selecting import (
    Exclude,
    FormatOrImplied,
    Output,
    Preset,
    RulesFile,
    Where,
    format_for,
    rules_of,
    tags_of,
)


class ScopeOption(StrEnum):
    tasks = "tasks"
    suite = "suite"


Scope = Annotated[ScopeOption, typer.Option(help="Intervals for exactly this suite, or for tasks like its own.")]


def report(
    run: RunFolder,
    format: FormatOrImplied = None,
    output: Output = None,
    rules: RulesFile = None,
    preset: Preset = None,
    scope: Scope = ScopeOption.suite,
    brief: Annotated[bool, typer.Option("--brief", help="Only the first screen, in text or Markdown.")] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="TAG", help="Slice by a tag, or by task_length. Repeatable.")
    ] = None,
    where: Where = None,
    exclude: Exclude = None,
    resource: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For c_res, in place of tokens and latency_s. Repeatable.")
    ] = None,
) -> None:
    """Report on a run: verdicts, success clean and stressed, harm, causes, the reliability profile and the scorecard.

    Example: seatrial report runs/first --by difficulty --output report.html
    """
    from seatrial.batteries import preset_gates, sections
    from seatrial.metrics.results import Selection
    from seatrial.report.load import run_report
    from seatrial.report.markdown import as_markdown
    from seatrial.report.output import as_json, deliver
    from seatrial.report.text import as_text
    from seatrial.report.views.whole import report_blocks
    from seatrial.store.reader import StoredRun

    chosen = format_for(format, output)
    selection = Selection(exclude or (), tags_of(where), resource or ())
    given = rules_of(rules, preset)
    if chosen == "html":
        from seatrial.report.html.page import run_page

        page = run_page(StoredRun(run), selection, by or (), scope == "suite", None, sections(), given, preset_gates())
        deliver(page, output)
        return
    report = run_report(StoredRun(run), selection, by or (), sections(), given, preset_gates())
    if chosen == "json":
        deliver(as_json(report), output)
    else:
        blocks = report_blocks(report, run, by or (), brief, suite_scope=scope == "suite", sections=sections())
        deliver((as_text if chosen == "text" else as_markdown)(blocks), output)


def show(
    run: RunFolder,
    episode: EpisodeId,
    full: Annotated[bool, typer.Option("--full", help="Shorten nothing, and print the model's conversation.")] = False,
) -> None:
    """Show one episode: what really happened beside what the agent was told, and where it parts from its clean twin.

    Example: seatrial show runs/first hasty/refund-A1/lost-reply/0
    """
    from seatrial.report.episode import render_episode
    from seatrial.report.text import as_text
    from seatrial.report.twins import clean_twin
    from seatrial.report.views.blocks import Command
    from seatrial.store.reader import StoredRun

    stored = StoredRun(run)
    shown = stored.episode(episode)
    print(render_episode(shown, shutil.get_terminal_size((100, 24)).columns, full, clean_twin(stored, shown)))
    if stored.manifest.suite is not None:
        print(f"\n{as_text([Command.of('To play it again, run this in the current folder', 'replay', run, episode)])}")


def explain(
    metric: Annotated[
        str | None, typer.Argument(metavar="[METRIC]", help="A metric or a finding. Leave it out for the list.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole dictionary as Markdown.")] = False,
) -> None:
    """Say what a metric means, what it is counted over, and when it is undefined.

    Example: seatrial explain retention
    """
    from seatrial.report.dictionary import explain, page

    print(page() if markdown else explain(metric))


def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The earlier run's folder.", show_default=False)],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The later run's folder.", show_default=False)],
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Given twice: BEFORE's, then AFTER's.")
    ] = None,
    scope: Scope = ScopeOption.suite,
    where: Where = None,
    exclude: Exclude = None,
    format: FormatOrImplied = None,
    output: Output = None,
) -> None:
    """Compare two runs task by task, or two agents of one run.

    In HTML, it is AFTER's whole report with the comparison in it.

    Example: seatrial compare runs/first runs/second
    """
    from seatrial.gates.compare import compare
    from seatrial.metrics.results import Selection
    from seatrial.report.data.comparison import comparison_report
    from seatrial.report.markdown import as_markdown
    from seatrial.report.output import as_json, deliver
    from seatrial.report.text import as_text
    from seatrial.report.views.comparison import comparison
    from seatrial.store.reader import StoredRun

    selection = Selection(exclude or (), tags_of(where))
    report = comparison_report(compare(StoredRun(before), StoredRun(after), agent or (), selection))
    chosen = format_for(format, output)
    blocks = comparison(report, before, after, suite_scope=scope == "suite")
    if chosen == "html":
        from seatrial.batteries import preset_gates, sections
        from seatrial.report.html.page import Earlier, run_page

        deliver(
            run_page(
                StoredRun(after),
                selection,
                (),
                scope == "suite",
                comparison=Earlier(before, report),
                sections=sections(),
                gates=preset_gates(),
            ),
            output,
        )
        return
    render = as_text if chosen == "text" else as_markdown
    deliver(as_json(report) if chosen == "json" else render(blocks), output)
