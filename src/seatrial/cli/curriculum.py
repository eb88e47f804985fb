from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import (
    FAMILIES,
    Concurrency,
    Families,
    MaxCost,
    MaxTokens,
    OneAgent,
    Seed,
    SuiteFile,
    Workers,
)


def command(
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
