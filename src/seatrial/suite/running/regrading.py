"""A stored run, judged again by its suite as that is today."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from seatrial.core.errors import InputError
from seatrial.core.trace import Episode
from seatrial.engine.regrade import JUDGED_ONCE, regrade
from seatrial.store.reader import StoredRun
from seatrial.store.writer import write_run
from seatrial.suite.batteries import todays_verdict_settings
from seatrial.suite.load import load_suite
from seatrial.suite.running.labels import add_labels, read_labels
from seatrial.suite.running.manifests import manifest_of, source_of


def regrade_run(run: StoredRun, out: Path, suite_file: Path | None = None, labels: Sequence[Path] = ()) -> list[str]:
    """Writes the new run, and returns what a person should know about it."""
    suite = load_suite(source_of(run, suite_file))
    stored, today = run.manifest, manifest_of(suite)
    given = read_labels(labels, run, suite.experiment)
    changed, lost = 0, Counter[str]()

    def regraded() -> Iterator[Episode]:
        nonlocal changed
        with asyncio.Runner() as loop:
            for episode in run.episodes():
                if episode.task_id not in suite.experiment.tasks:
                    raise InputError(
                        f"the run has task {episode.task_id!r}, and the suite doesn't. Restore it, or give --suite",
                        suite.source.path,
                    )
                before = episode.success, episode.findings
                add_labels(episode, given.get(episode.episode_id, ()))
                if reason := loop.run(regrade(episode, suite.experiment)):
                    lost[reason] += 1
                changed += before != (episode.success, episode.findings)
                yield episode
            loop.run(suite.experiment.judges.aclose())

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
    write_run(out, manifest, regraded())

    notes = [f"The verdict or findings changed for {changed:,} of {len(run):,} episodes."]
    if untouched := lost.pop(JUDGED_ONCE, 0):
        notes.append(f"{untouched:,} weren't judged again, and keep all their verdicts and findings: {JUDGED_ONCE}.")
    notes += [f"For {count:,}, checks on the state keep their stored verdicts: {why}." for why, count in lost.items()]
    prompts = stored.hashes.get("prompts", {})
    if reworded := [name for name in prompts if today.hashes["prompts"].get(name) != prompts[name]]:
        notes.append(f"The agents saw an earlier prompt for: {', '.join(reworded[:10])}.")
    return notes
