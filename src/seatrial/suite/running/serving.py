"""Keeps one task of a suite up behind the gateway, episode after episode, and records each as a run would."""

import asyncio
import signal
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from seatrial.agents.by_hand import ByHand
from seatrial.core.errors import InputError, ServiceError
from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.episode.running import EpisodeWatch, RunningEpisode
from seatrial.faults.schedule import resolve_fault
from seatrial.models.settings import ModelSettings
from seatrial.store.codec import Packer
from seatrial.store.writer import RunWriter, StoredRow
from seatrial.suite.load import Suite
from seatrial.suite.running.manifests import manifest_of

AGENT = "by-hand"
_NO_DEADLINE = 365 * 86_400


class Screen(EpisodeWatch, ABC):
    """What the person at the gateway is shown."""

    @abstractmethod
    def opened(self, live: RunningEpisode, variables: dict[str, str]) -> None: ...

    @abstractmethod
    def stored(self, episode: Episode) -> None: ...


async def serve(suite: Suite, out: Path, port: int, trial: int, screen: Screen) -> int:
    """Until Ctrl-C or SIGTERM. A line on standard input is an episode's answer. Returns how many were stored."""
    experiment = suite.experiment
    asked = suite.source.conditions or [name for name in experiment.conditions if name != BASELINE] or [BASELINE]
    task = next(iter(experiment.tasks))
    condition = asked[0]
    opened: list[RunningEpisode] = []

    def on_opening(live: RunningEpisode, variables: dict[str, str]) -> None:
        opened[:] = [live]
        screen.opened(live, variables)

    like = next(iter(experiment.agents))
    spec = suite.spec.agents[like]
    model = spec if isinstance(spec, ModelSettings) else None
    agent = ByHand(on_opening, model, getattr(spec, "deliver", "flagged"), getattr(spec, "wait", None))
    faults = experiment.conditions[condition].faults
    if model is None and faults and all(resolve_fault(fault).hits_model for fault in faults):
        raise InputError(
            f"{condition!r} has only model faults, and agent {like!r} has no `model`; choose one with --agent"
        )
    agent.preflight()
    try:
        agent.listen(port)
    except ServiceError as error:
        raise InputError(f"{error}. Choose another --port") from None

    limits = experiment.limits.model_copy(update={"seconds": _NO_DEADLINE})
    experiment = replace(experiment, agents={AGENT: agent}, limits=limits)
    manifest = manifest_of(suite)
    manifest.agents = [AGENT]
    manifest.tasks = [task]
    manifest.conditions = [condition]
    manifest.trials = None
    stopping = _take_input(agent.answers)
    try:
        with RunWriter(out) as writer:
            writer.save_manifest(manifest)
            for stored in count():
                opened.clear()
                episode = await play(experiment, Job(AGENT, task, condition, trial + stored), screen)
                if not opened:
                    raise ServiceError(episode.error)
                if stopping.is_set() and not (episode.steps or episode.model_turns or episode.answer):
                    break
                writer.add([StoredRow.of(episode, Packer())])
                screen.stored(episode)
                if stopping.is_set() and agent.answers.empty():
                    return stored + 1
    finally:
        await agent.aclose()
    return stored


def _take_input(answers: asyncio.Queue[str]) -> asyncio.Event:
    """Returns the event of being told to stop. With no standard input, as in the background, only that ends it."""
    loop = asyncio.get_running_loop()
    stopping = asyncio.Event()

    def stop() -> None:
        stopping.set()
        answers.put_nowait("")
        loop.remove_signal_handler(signal.SIGINT)  # a second Ctrl-C waits for nothing

    def read() -> None:
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                loop.call_soon_threadsafe(answers.put_nowait, line.decode(errors="replace"))

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    threading.Thread(target=read, daemon=True).start()
    return stopping
