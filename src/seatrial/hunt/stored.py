"""A stored episode, with what it takes to play it again: today's agent and world, and its own seed and faults."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seatrial.core.condition import Condition
from seatrial.core.errors import InputError
from seatrial.core.masking import restored, with_secrets
from seatrial.core.trace import BASELINE, CLEAN_TRIALS, Episode
from seatrial.core.values import digest
from seatrial.engine.clean_runs import StoredCleanRuns
from seatrial.faults.registry import KINDS
from seatrial.parsing.documents import Document
from seatrial.store.codec import Packer
from seatrial.store.reader import MANIFEST, StoredRun, lead_of
from seatrial.suite.load import Suite, load_suite
from seatrial.suite.running.manifests import secrets_of, source_of


@dataclass(frozen=True)
class Stored:
    episode: Episode
    suite: Suite  # narrowed to its agent and task
    condition: Condition
    settings: dict[str, Any]  # of the experiment, as they were
    clean: tuple[bytes, ...]  # the run's clean episodes that it was judged against, packed
    companion: str | None = None  # the id that was asked for, if `episode` is only the lead of its crowd


def find_episode(folder: Path, episode_id: str, suite_file: Path | None = None) -> Stored:
    run = StoredRun(folder)
    asked = run.episode(episode_id)
    companion = None if lead_of(episode_id) == episode_id or run.manifest.suite is None else asked.episode_id
    episode = asked if companion is None else run.episode(lead_of(companion))
    manifest = run.manifest
    written = restored(episode).own_condition
    if written is None:
        written = (manifest.suite or {}).get("conditions", {}).get(episode.condition)
    if written is None:
        raise InputError("the run was imported, so it doesn't hold the fault plan to play an episode again", folder)
    suite = load_suite(replace(source_of(run, suite_file), agents=[episode.agent], tasks=[episode.task_id]))

    condition = Document.of(with_secrets(written, secrets_of(suite)), folder / MANIFEST).parse(Condition)
    for kind in {fault.kind for fault in condition.faults_for(episode.task_id) + condition.one_of} - KINDS.keys():
        raise InputError(f"the episode met the fault {kind!r}; add the file that defines it to the suite's `plugins`")
    offered_wait = manifest.hashes.get("settings", {}).get("wait tool") == digest(True)
    settings = {
        "seed": manifest.seed or 0,
        "offers_wait": offered_wait if episode.model else offered_wait or suite.experiment.offers_wait,
    }
    return Stored(episode, suite, condition, settings, _clean_episodes(run, episode, suite), companion)


def _clean_episodes(run: StoredRun, episode: Episode, suite: Suite) -> tuple[bytes, ...]:
    def find(agent: str, task_id: str, trial: int) -> Episode | None:
        return run.find(agent, task_id, BASELINE, trial)

    clean = StoredCleanRuns(suite.experiment, run.manifest.trials or CLEAN_TRIALS, find).of(episode)
    return tuple(map(Packer().pack, clean))
