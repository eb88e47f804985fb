"""`run --debug`: one episode in this process, where a debugger works."""

import asyncio
import shutil
from contextlib import ExitStack, chdir
from dataclasses import replace
from pathlib import Path

from seatrial.cli.shared.exits import Exit, say
from seatrial.core.secrets import redact
from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.episode.running import EpisodeWatch
from seatrial.report.episode import render_episode
from seatrial.store.codec import Packer
from seatrial.store.writer import RunWriter, StoredRow
from seatrial.suite.load import Suite
from seatrial.suite.running.launch import warnings
from seatrial.suite.running.manifests import manifest_of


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
            return await play(replace(experiment, limits=no_deadline), job, EpisodeWatch())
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
            writer.add([StoredRow.of(episode, Packer())])
            writer.save_manifest(manifest)
    return Exit.BROKEN if episode.success is None else Exit.PASSED
