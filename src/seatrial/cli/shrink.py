from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import Concurrency, EpisodeId, MaxCost, MaxTokens, MovedSuite, RunFolder, Workers


def command(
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
