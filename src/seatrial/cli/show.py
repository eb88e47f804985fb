import shutil
from typing import Annotated

import typer

from seatrial.cli.shared.options import EpisodeId, RunFolder


def command(
    run: RunFolder,
    episode: EpisodeId,
    full: Annotated[bool, typer.Option("--full", help="Don't shorten long arguments and results.")] = False,
) -> None:
    """Show one episode: what really happened beside what the agent was told.

    Example: seatrial show runs/first hasty/refund-A1/lost-reply/0
    """
    from seatrial.report.episode import render_episode
    from seatrial.store.reader import StoredRun

    print(render_episode(StoredRun(run).episode(episode), shutil.get_terminal_size((100, 24)).columns, full))
