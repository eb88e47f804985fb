"""What a person sees of a run: its progress, its last screen and its exit code."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.forecast import gate_warnings
from seatrial.core.errors import ServiceError
from seatrial.engine.jobs import JobResult
from seatrial.engine.runner import Chore, Sink
from seatrial.gates.stored import keep_verdict, read_results, results_of
from seatrial.metrics.results import Collector, Results
from seatrial.report.progress import Progress
from seatrial.store.reader import StoredRun
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import Options, launch, warnings


def conduct(suite: Suite, options: Options, sinks: Sequence[Sink] = ()) -> Exit:
    for warning in (*warnings(suite), *gate_warnings(suite, options.against is not None)):
        say(warning)
    progress = Progress(suite.experiment.planned)
    collector = Collector()
    folders = []

    def collect(result: JobResult) -> None:
        collector.add(result.episode(transcript=False))

    def started(path: Path, stored: int) -> None:
        progress.done = stored
        folders.append(path)
        verb = f"Resuming, with {stored:,} stored of" if stored else "Running"
        say(f"{verb} {suite.experiment.planned:,} episodes in {path}")

    sinks = [progress, *sinks] if options.resume else [progress, collect, *sinks]  # a resumed run is read at its end
    try:
        with progress:
            path, stopped, broken, regraded = launch(suite, options, sinks, started, _preparing_reports())
    except KeyboardInterrupt:
        say("Interrupted." + (f" {_how_to_resume(folders[0])}" if folders else ""))
        return Exit.INTERRUPTED
    except ServiceError as error:
        say(f"error: {error}" + (f"\n{_how_to_resume(folders[0])}" if folders else ""))
        return Exit.BROKEN
    run = StoredRun(path)
    results = read_results(run) if options.resume or regraded else results_of(run, collector)
    code = conclude(run, results, None if options.against is None else StoredRun(options.against))
    if stopped is None:
        return code
    say(f"The run stopped early: {stopped}. {_how_to_resume(path)}")
    if code == Exit.FAILED:
        return code
    return Exit.BROKEN if broken else Exit.INCONCLUSIVE


def conclude(run: StoredRun, results: Results, against: StoredRun | None = None) -> Exit:
    """Prints the run's last screen, and its gate's verdict if it has a gate, and writes its page."""
    from seatrial.batteries import preset_gates, sections
    from seatrial.cli.shared.pages import offer_page
    from seatrial.gates.release import gate_run, own_rules
    from seatrial.report.html.page import page_report
    from seatrial.report.text import render

    verdict = gate_run(run, against=against, results=results) if own_rules(run) or against is not None else None
    if verdict is not None and against is not None:
        keep_verdict(run, verdict)
    report = page_report(run, results, sections(), gates=preset_gates())
    print(render(report, run.path, sections()))
    offer_page(run, results, report)
    if verdict is not None:
        print(f"\n{verdict.text}")
        return Exit(verdict.exit_code)
    return Exit.BROKEN if report["episodes"]["errored"] else Exit.PASSED


def _preparing_reports() -> Iterator[Chore]:
    """Loading what the reports need takes about a second, which can be spent while the workers start."""
    for module in ("numpy", "scipy.special", "seatrial.cli.shared.pages"):
        yield partial(import_module, module)
    from seatrial.report.html.rendering import new_environment

    environment = new_environment()
    for name in environment.list_templates():
        yield partial(environment.get_template, name)


def _how_to_resume(path: Path) -> str:
    return f"Finished episodes are kept. To go on, repeat the command with --resume (the run is {path})."
