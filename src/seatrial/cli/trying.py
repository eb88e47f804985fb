"""The command that needs no suite: try."""

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.hunting import conclude_hunt
from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import FAMILIES, Families, MaxCost, MaxTokens


def try_(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="The agent, as you would start it.", show_default=False),
    ] = None,
    backend: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]URL", help="A service that its tools call. With NAME, that variable is set. Repeatable."
        ),
    ] = None,
    mcp: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Its mcpServers file. Where the command names it, it gets a copy."),
    ] = None,
    openapi: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A backend's OpenAPI file. Repeatable, in their order.")
    ] = None,
    state: Annotated[
        list[str] | None,
        typer.Option(metavar="WHERE", help="Where the truth is: a database, folder, URL or command. Repeatable."),
    ] = None,
    reset: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Puts the backend back before each episode.")
    ] = None,
    prompt: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A task, for standard input or in place of {prompt}. Repeatable."),
    ] = None,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Let requests to this host through. Repeatable.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Needed for a server that isn't on this machine.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for its results. The default is in runs/.")
    ] = None,
    budget: Annotated[int, typer.Option(metavar="EPISODES", help="The most that it plays, in all.")] = 100,
    families: Families = f"{FAMILIES},gateway",
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the search's choices.")] = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
) -> None:
    """Run any agent as it is, break the requests that it sends to its backend, and report the harm that follows.

    The agent's writes are real, and are repeated on purpose, so use a test backend. It exits 1 if it found a case, and
    3 if finding none says little, as when no request reached the backend.

    Example: seatrial try --backend http://127.0.0.1:8420 -- python agent.py "Refund order A1"
    """
    from seatrial.hunt.trying.checkup import NothingToJudge
    from seatrial.hunt.trying.launch import run_try
    from seatrial.hunt.trying.suite_file import TryRequest
    from seatrial.suite.running.launch import Options, default_folder

    request = TryRequest(
        command or (),
        backends=backend or (),
        openapi=openapi or (),
        states=state or (),
        reset=reset,
        prompts=prompt or (),
        allow=allow or (),
        live=live,
        seed=seed,
        mcp=mcp,
    )
    out = out or default_folder("try", resume=False)
    try:
        hunted = run_try(
            request, families, budget, Options(out, workers=1, max_cost=max_cost, max_tokens=max_tokens), say
        )
    except NothingToJudge as problem:
        say(str(problem))
        raise typer.Exit(Exit.INCONCLUSIVE) from None
    raise typer.Exit(conclude_hunt(hunted, out))
