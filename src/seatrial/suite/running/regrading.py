"""A stored run, judged again by its suite as that is today."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from seatrial.core.errors import InputError
from seatrial.core.masking import restored, why_unknown
from seatrial.core.trace import BASELINE, CLEAN_TRIALS, Episode, Label
from seatrial.engine.clean_runs import StoredCleanRuns
from seatrial.engine.regrade import JUDGED_ONCE, lacked_a_reference, regrade, regrade_effects, still_masked
from seatrial.store.codec import Packer, unpack
from seatrial.store.manifest import Manifest
from seatrial.store.reader import StoredRun
from seatrial.store.writer import write_run
from seatrial.suite.batteries import todays_verdict_settings
from seatrial.suite.load import Suite, load_suite
from seatrial.suite.running.labels import add_labels, read_labels
from seatrial.suite.running.manifests import manifest_of, secrets_of, source_of


def regrade_run(run: StoredRun, out: Path, suite_file: Path | None = None, labels: Sequence[Path] = ()) -> list[str]:
    """Writes the new run, and returns what a person should know about it."""
    suite = load_suite(source_of(run, suite_file))
    stored = run.manifest
    today = manifest_of(suite)
    given = read_labels(labels, run, suite.experiment)
    regrader = _Regrader(run, suite, given, _judged_otherwise(stored, today, suite))

    # The episodes are still those of the old agents, prompts and tools. Only what judges them is new.
    manifest = replace(stored, created=today.created, versions=today.versions, source=today.source)
    if stored.suite is not None and today.suite is not None:
        tasks = [task for task in today.suite["tasks"] if str(task["id"]) in stored.hashes["tasks"]]
        judging = {key: today.suite.get(key) for key in ("gate", "judge", "safety")}
        judging |= todays_verdict_settings(stored.suite, today.suite)
        manifest.suite = stored.suite | {"tasks": tasks} | judging
        manifest.hashes = stored.hashes | {
            "tasks": {name: today.hashes["tasks"].get(name, "") for name in stored.tasks}
        }
    write_run(out, manifest, regrader.episodes())

    lost = regrader.lost
    notes = [f"The verdict or findings changed for {regrader.changed:,} of {len(run):,} episodes."]
    if untouched := lost.pop(JUDGED_ONCE, 0):
        notes.append(f"{untouched:,} weren't judged again, and keep all their verdicts and findings: {JUDGED_ONCE}.")
    notes += [f"For {count:,}, checks on the state keep their stored verdicts: {why}." for why, count in lost.items()]
    notes += [f"{count:,} {what}." for what, count in regrader.masked.items()]
    prompts = stored.hashes.get("prompts", {})
    if reworded := [name for name in prompts if today.hashes["prompts"].get(name) != prompts[name]]:
        notes.append(f"The agents saw an earlier prompt for: {', '.join(reworded[:10])}.")
    return notes


def _judged_otherwise(stored: Manifest, today: Manifest, suite: Suite) -> set[str]:
    """The tasks whose checks may not be the ones that the run had."""
    code = stored.hashes.get("code", {})
    code_changed = any(code.get(name) != now for name, now in today.hashes["code"].items())
    return {
        name
        for name, task in suite.experiment.tasks.items()
        if stored.hashes.get("tasks", {}).get(name) != today.hashes["tasks"][name]
        or (code_changed and any(check.python for check in task.checks))
    }


class _Regrader:
    """Each episode is judged once. A clean one that others are judged against may be needed early, so it is kept."""

    def __init__(
        self, run: StoredRun, suite: Suite, labels: Mapping[str, Sequence[Label]], changed_tasks: set[str]
    ) -> None:
        self.changed = 0
        self.lost = Counter[str]()  # why a state couldn't be rebuilt
        self.masked = Counter[str]()  # what became of episodes that lack a secret
        self._changed_tasks = changed_tasks
        self._secrets = secrets_of(suite)
        self._run = run
        self._suite = suite
        self._labels = labels
        self._loop = asyncio.Runner()
        self._packer = Packer()
        self._kept: dict[tuple[str, str, int], bytes | None] = {}
        self._clean = StoredCleanRuns(suite.experiment, run.manifest.trials or CLEAN_TRIALS, self._clean_episode)

    def episodes(self) -> Iterator[Episode]:
        experiment = self._suite.experiment
        with self._loop:
            for stored in self._run.episodes():
                if stored.task_id not in experiment.tasks:
                    raise InputError(
                        f"the run has task {stored.task_id!r}, and the suite doesn't. Restore it, or give --suite",
                        self._suite.source.path,
                    )
                stored = restored(stored, self._secrets)
                before = stored.success, stored.findings
                if stored.condition == BASELINE:
                    episode = self._clean_episode(stored.agent, stored.task_id, stored.trial) or stored
                    episode = restored(episode, self._secrets)
                    if lacked_a_reference(episode) and not still_masked(episode):
                        self._loop.run(regrade_effects(episode, experiment, self._clean.of(episode)))
                else:
                    episode = self._regraded(stored, self._clean.of(stored))
                self.changed += before != (episode.success, episode.findings)
                yield episode
            self._loop.run(experiment.judges.aclose())

    def _clean_episode(self, agent: str, task_id: str, trial: int) -> Episode | None:
        key = agent, task_id, trial
        if key not in self._kept:
            self._kept[key] = None
            if (episode := self._run.find(agent, task_id, BASELINE, trial)) is not None:
                earlier = [] if self._suite.experiment.tasks[task_id].checks else self._clean.of(episode)
                self._kept[key] = self._packer.pack(self._regraded(restored(episode, self._secrets), earlier))
        packed = self._kept[key]
        return None if packed is None else unpack(packed)

    def _regraded(self, episode: Episode, clean: Sequence[Episode]) -> Episode:
        add_labels(episode, self._labels.get(episode.episode_id, ()))
        if sources := still_masked(episode):
            self._keep_or_drop_verdict(episode, why_unknown(sources))
        elif reason := self._loop.run(regrade(episode, self._suite.experiment, clean)):
            self.lost[reason] += 1
        return episode

    def _keep_or_drop_verdict(self, episode: Episode, why: str) -> None:
        """It was judged with its secrets in place, and that stands for as long as its task does."""
        if episode.task_id not in self._changed_tasks or episode.end != "finished":
            self.masked[f"weren't judged again, and keep their verdicts and findings: {why}"] += 1
            return
        self.masked[f"are errored, since their task has changed and they can't be judged again: {why}"] += 1
        episode.end = "errored"
        episode.error = f"the task's checks couldn't run: {why}"
        episode.check_broke = True
        episode.success = None
        episode.outcome = None
        episode.checks = []
