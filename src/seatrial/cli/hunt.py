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
    Tasks,
    Workers,
)


def command(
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
    from seatrial.hunt.text import render_hunt
    from seatrial.suite.running.launch import Options

    options = Options(out, False, workers, concurrency, max_cost, max_tokens)
    hunted = run_hunt(one_agent(suite, agent, task or ()), families, budget, seed, options, say)
    print(render_hunt(hunted.hunt, hunted.paths, out))
    if hunted.paths:
        raise typer.Exit(Exit.FAILED)
    if hunted.hunt.lab.errors:
        raise typer.Exit(Exit.BROKEN)
    raise typer.Exit(Exit.PASSED if hunted.is_conclusive else Exit.INCONCLUSIVE)
