"""What a person sees of a run: its forecast, its progress, its last screen and its exit code."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, chdir
from dataclasses import replace
from pathlib import Path

from seatrial.cli.exits import Exit, say
from seatrial.core.errors import ServiceError
from seatrial.core.secrets import redact
from seatrial.core.task import PlayedUser
from seatrial.core.terminal import printable
from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.estimate import estimate
from seatrial.engine.jobs import Job
from seatrial.engine.play import Watch, play
from seatrial.engine.runner import Sink
from seatrial.report.episode import render_episode
from seatrial.report.progress import Progress
from seatrial.store.codec import Packer
from seatrial.store.reader import StoredRun
from seatrial.store.writer import Row, RunWriter
from seatrial.suite.launch import Options, launch, models, warnings
from seatrial.suite.load import Suite
from seatrial.suite.manifests import manifest_of


def forecast(suite: Suite) -> str:
    experiment = suite.experiment
    parts = {"agent": experiment.agents, "task": experiment.tasks, "condition": experiment.conditions}
    counts = [(len(names), noun) for noun, names in parts.items()] + [(experiment.trials, "trial")]
    product = " x ".join(f"{count:,} {noun}{'' if count == 1 else 's'}" for count, noun in counts)
    lines, guessed = [f"{experiment.planned:,} episodes: {product}"], False
    for each in estimate(experiment, models(suite)):
        if each.model is None:
            spend = "cost unknown, since Seatrial doesn't see its model"
        elif each.model.startswith("scripted/"):
            spend = "no cost, since its model is scripted"
        else:
            cost = f"${each.cost:,.2f}" if each.cost is not None else f"the price of {each.model} is unknown"
            spend, guessed = f"about {each.tokens:,} tokens, {cost}", True
        lines.append(f"  {each.agent}: {each.episodes:,} episodes, {spend}")
    if guessed:
        lines.append("This is a rough estimate from each task's prompt, tools and solution. --max-cost sets a limit.")
    if others := _other_models(suite):
        lines.append(f"This leaves out what is spent on {' and '.join(others)}.")
    return printable("\n".join([*lines, *_gate_warnings(suite)]))


def _other_models(suite: Suite) -> list[str]:
    panel, tasks = suite.experiment.panel, suite.experiment.tasks.values()
    asked = {
        "the judge": panel.judge is not None,
        "asking for confidence": bool(panel.confidence),
        "playing the user": any(isinstance(task.user, PlayedUser) for task in tasks),
    }
    return [purpose for purpose, is_asked in asked.items() if is_asked]


def _gate_warnings(suite: Suite) -> list[str]:
    if not suite.spec.gate:
        return []
    from seatrial.verdict.foresight import too_small

    return list(too_small(suite.spec.gate, len(suite.experiment.tasks), suite.experiment.trials))


def conduct(suite: Suite, options: Options, sinks: Sequence[Sink] = ()) -> Exit:
    for warning in (*warnings(suite), *_gate_warnings(suite)):
        say(warning)
    progress, folders = Progress(suite.experiment.planned), []

    def started(path: Path, stored: int) -> None:
        progress.done = stored
        folders.append(path)
        verb = f"Resuming, with {stored:,} stored of" if stored else "Running"
        say(f"{verb} {suite.experiment.planned:,} episodes in {path}")

    try:
        with progress:
            path, stopped = launch(suite, options, [progress, *sinks], started)
    except KeyboardInterrupt:
        say("Interrupted." + (f" {_how_to_resume(folders[0])}" if folders else ""))
        return Exit.INTERRUPTED
    except ServiceError as error:
        say(f"error: {error}" + (f"\n{_how_to_resume(folders[0])}" if folders else ""))
        return Exit.BROKEN
    code = conclude(StoredRun(path))
    if stopped is None:
        return code
    say(f"The run stopped early: {stopped}. {_how_to_resume(path)}")
    return Exit.FAILED if code == Exit.FAILED else Exit.INCONCLUSIVE


def conclude(run: StoredRun) -> Exit:
    """Prints the run's last screen, and its gate's verdict if it has a gate, and writes its page."""
    from seatrial.report.html.page import as_html, page_report, save_beside
    from seatrial.report.text import render
    from seatrial.verdict.release import gate_run, own_rules
    from seatrial.verdict.stored import read_results

    results = read_results(run)
    report = page_report(run, results)
    print(render(report, run.path))
    verdict = gate_run(run, results=results) if own_rules(run) else None
    try:
        page = save_beside(run, as_html(run, results, report, verdict))
        print(f"Open the report in a browser:\n  {printable(str(page))}")
    except OSError as error:  # the run is whole, and its verdict stands
        say(
            f"Warning: the HTML report wasn't written: {error.strerror}. `seatrial report --output FILE.html` makes it."
        )
    if verdict is not None:
        print(f"\n{verdict.text}")
        return Exit(verdict.exit_code)
    return Exit.BROKEN if report["episodes"]["errored"] else Exit.PASSED


def _how_to_resume(path: Path) -> str:
    return f"Finished episodes are kept. To go on, repeat the command with --resume (the run is {path})."


def debug(suite: Suite, trial: int, out: Path | None) -> Exit:
    """The first agent and task, under the condition that was asked for, or else the baseline."""
    experiment = suite.experiment
    condition = suite.source.conditions[0] if suite.source.conditions else BASELINE
    job = Job(next(iter(experiment.agents)), next(iter(experiment.tasks)), condition, trial)
    for warning in warnings(suite):
        say(warning)
    suite.preflight()

    no_deadline = experiment.limits.model_copy(update={"seconds": 365 * 86_400})

    async def one_episode() -> Episode:
        try:
            return await play(replace(experiment, limits=no_deadline), job, Watch())
        finally:
            await experiment.agents[job.agent].aclose()

    with ExitStack() as stack:
        # First, so that a folder in use costs no episode.
        writer = None if out is None else stack.enter_context(RunWriter(out))
        with chdir(suite.workdir):
            episode = asyncio.run(one_episode())
        print(redact(render_episode(episode, shutil.get_terminal_size().columns)))
        if writer is not None:
            manifest = manifest_of(suite)
            manifest.trials = None  # one episode is all that was planned
            writer.add([Row.of(episode, Packer())])
            writer.save_manifest(manifest)
    return Exit.BROKEN if episode.success is None else Exit.PASSED
