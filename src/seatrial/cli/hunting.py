"""Commands that find failures: hunt, shrink, replay and curriculum."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import (
    FAMILIES,
    Concurrency,
    EpisodeId,
    Families,
    MaxCost,
    MaxTokens,
    MovedSuite,
    OneAgent,
    RunFolder,
    Seed,
    SuiteFile,
    Tasks,
    Workers,
)

if TYPE_CHECKING:
    from seatrial.hunt.search.launch import Hunted


def hunt(
    suite: SuiteFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder for its episodes and cases.", show_default=False)
    ],
    agent: OneAgent = None,
    budget: Annotated[int, typer.Option(metavar="EPISODES", help="The most that it plays, in all.")] = 500,
    families: Families = FAMILIES,
    task: Tasks = None,
    seed: Seed = None,
    workers: Workers = 1,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Search for faults that make an agent fail, and write each failure as a small case.

    Exits 1 if it found any, and 3 if finding none says little, as when a failure couldn't be confirmed.

    Example: seatrial hunt suite.yaml --agent hasty --budget 300 --out hunts/first
    """
    from seatrial.hunt.search.launch import one_agent, run_hunt
    from seatrial.suite.running.launch import Options

    options = Options(out, False, workers, concurrency, max_cost, max_tokens)
    hunted = run_hunt(one_agent(suite, agent, task or ()), families, budget, seed, options, say)
    raise typer.Exit(conclude_hunt(hunted, out))


def conclude_hunt(hunted: "Hunted", out: Path) -> Exit:
    """Prints a hunt's last screen, and writes its page."""
    from seatrial.cli.shared.pages import offer_page
    from seatrial.gates.hunts import unsound
    from seatrial.gates.stored import read_results
    from seatrial.hunt.text import render_hunt
    from seatrial.store.reader import StoredRun

    run = StoredRun(out)
    results = read_results(run)
    doubts = list(unsound(results))
    print(f"{render_hunt(hunted.hunt, hunted.paths, out, doubts)}\n")
    offer_page(run, results)
    if hunted.paths:
        return Exit.FAILED
    if doubts or hunted.coverage.doubts:
        return Exit.INCONCLUSIVE
    return Exit.BROKEN if hunted.hunt.runner.errors else Exit.PASSED


def shrink(
    run: RunFolder,
    episode: EpisodeId,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the case. The default is RUN/cases.")
    ] = None,
    budget: Annotated[int, typer.Option(metavar="EPISODES", min=1, help="The most that it plays.")] = 300,
    suite: MovedSuite = None,
    workers: Workers = 1,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Reduce a failed episode to the fewest and plainest faults that cause it, and write that as a case.

    Exits 1 with a case, 0 if the failure doesn't come back, and 3 if the faults can't be shown to be its cause.

    Example: seatrial shrink runs/first hasty/refund-A1/lost-reply/0
    """
    from seatrial.hunt.case_files import write_case
    from seatrial.hunt.shrink.launch import shrink_episode
    from seatrial.hunt.stored import find_episode
    from seatrial.hunt.text import render_shrunk
    from seatrial.suite.running.launch import Options, warnings

    stored = find_episode(run, episode, suite)
    for warning in warnings(stored.suite):
        say(warning)
    shrunk = shrink_episode(stored, budget, Options(None, False, workers, concurrency, max_cost, max_tokens))
    path = None if shrunk.case is None else write_case(shrunk.case, out or run / "cases", stored.suite.source.path)
    print(render_shrunk(shrunk, path))
    if shrunk.why_not != "not_again":
        raise typer.Exit(Exit.INCONCLUSIVE if path is None else Exit.FAILED)


def replay(
    path: Annotated[
        Path, typer.Argument(metavar="CASE|RUN", help="A case, a folder of cases, or a run.", show_default=False)
    ],
    episode: Annotated[
        str | None,
        typer.Argument(metavar="[EPISODE]", help="With a run: the episode to play again.", show_default=False),
    ] = None,
    suite: Annotated[Path | None, typer.Option(metavar="FILE", help="The suite, if it has moved since.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Try the cases on this agent instead.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Print an episode of each case that doesn't pass.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Where an episode leaves its recording, ask the model.")] = False,
    from_step: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Branch an episode: its model chooses afresh from step N.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the replayed episode, as a new run.")] = None,
    workers: Workers = 1,
    concurrency: Concurrency = 8,
) -> None:
    """Run cases against today's agent, or play a stored episode again.

    Cases run live, often enough that an unfixed agent passes at most 5% of the time. It exits 1 while any still fails,
    and 3 if one's faults were never delivered. An episode replays from its recorded model replies, at no cost.

    Example: seatrial replay hunts/first/cases
    """
    from seatrial.core.errors import InputError

    if episode is None and (live or from_step or out):
        raise InputError("--live, --from-step and --out are for a stored episode: seatrial replay RUN EPISODE")
    if episode is not None and agent is not None:
        raise InputError("--agent is for cases. To try this episode's faults on another agent, shrink it to one")
    if episode is None:
        raise typer.Exit(_cases(path, suite, agent, show, workers, concurrency))
    raise typer.Exit(_episode(path, episode, suite, live, from_step, out))


def _cases(path: Path, suite: Path | None, agent: str | None, show: bool, workers: int, concurrency: int) -> Exit:
    from seatrial.hunt.case_files import case_paths
    from seatrial.hunt.regression import replay_cases
    from seatrial.hunt.text import render_replayed
    from seatrial.report.episode import render_episode
    from seatrial.suite.running.launch import Options

    verdicts = []
    for replayed in replay_cases(
        case_paths(path), suite, agent, Options(workers=workers, concurrency=concurrency), say
    ):
        verdicts.append(replayed.verdict)
        print(render_replayed(replayed), flush=True)
        if show and replayed.verdict != "passed":
            print(f"\n{render_episode(replayed.example, shutil.get_terminal_size((100, 24)).columns)}\n")
    if len(verdicts) > 1:
        print("\n" + ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts))))
    if "failed" in verdicts:
        return Exit.FAILED
    return Exit.INCONCLUSIVE if "inconclusive" in verdicts else Exit.PASSED


def _episode(run: Path, episode: str, suite: Path | None, live: bool, step: int | None, out: Path | None) -> Exit:
    from seatrial.hunt.replay import replay_episode
    from seatrial.hunt.stored import find_episode
    from seatrial.hunt.symptoms import symptoms
    from seatrial.hunt.text import render_replay
    from seatrial.report.episode import render_episode
    from seatrial.suite.running.launch import warnings

    stored = find_episode(run, episode, suite)
    for warning in warnings(stored.suite):
        say(warning)
    replay = replay_episode(stored, live, step, out)
    print(f"{render_episode(replay.episode, shutil.get_terminal_size((100, 24)).columns)}\n\n{render_replay(replay)}")
    if replay.episode.success is None:
        return Exit.INCONCLUSIVE if replay.halted else Exit.BROKEN
    return Exit.FAILED if symptoms(replay.episode) else Exit.PASSED


def curriculum(
    suite: SuiteFile,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder for its episodes and suites.", show_default=False)
    ],
    agent: OneAgent = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, help="Rounds of varying the hardest levels.")] = 8,
    size: Annotated[int, typer.Option(metavar="N", min=1, help="Levels in a round, and tasks in the result.")] = 20,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Episodes of each level.")] = 3,
    families: Families = FAMILIES,
    seed: Seed = None,
    workers: Workers = 1,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Breed a suite of tasks and faults that the reference solution survives and an agent doesn't.

    Example: seatrial curriculum suite.yaml --agent mine --out curricula/first
    """
    from seatrial.hunt.curriculum.launch import Settings, render_curriculum, run_curriculum
    from seatrial.hunt.search.launch import one_agent
    from seatrial.suite.running.launch import Options

    options = Options(out, False, workers, concurrency, max_cost, max_tokens)
    bred = run_curriculum(one_agent(suite, agent), Settings(rounds, size, trials, families, seed), options, say)
    print(render_curriculum(bred))
    if not bred.levels and (bred.search.stopped or not bred.search.regrets):
        raise typer.Exit(Exit.INCONCLUSIVE)
