"""A run folder as results, and the verdict that is kept in it."""

from dataclasses import asdict, dataclass, replace

import msgspec

from seatrial.core.errors import InputError
from seatrial.gates.results import GateVerdict
from seatrial.metrics.results import Collector, PlannedEpisodes, Results, Selection
from seatrial.store.reader import StoredRun

VERDICT = "verdict.json"


def read_results(run: StoredRun, selection: Selection | None = None) -> Results:
    collector = Collector(selection)
    try:
        for episode in run.episodes(transcripts=False):
            collector.add(episode)
        return results_of(run, collector)
    except InputError as error:
        raise InputError(error.message, error.file or run.path, error.line) from None


def results_of(run: StoredRun, collector: Collector) -> Results:
    """The collector must have had each of the run's episodes, as it is stored."""
    manifest = run.manifest
    # A run that stops when its gate is decided planned what it holds, as an imported one did.
    trials = 0 if manifest.drawing else manifest.trials or 0
    plan = PlannedEpisodes(manifest.agents, manifest.tasks, manifest.conditions, trials)
    return replace(collector.results(plan), until_decided=manifest.drawing is not None)


@dataclass(frozen=True)
class _KeptVerdicts:
    episodes: int  # how many the run held
    agents: dict[str, GateVerdict]


def keep_verdict(run: StoredRun, verdict: GateVerdict) -> None:
    """Each agent keeps its latest verdict, so gating one agent leaves the others' alone."""
    agents = kept_verdicts(run) | {agent: verdict.of_agent(agent) for agent in verdict.outcomes}
    unfinished = run.path / f"{VERDICT}.unfinished"
    unfinished.write_bytes(msgspec.json.encode(asdict(_KeptVerdicts(len(run), agents))))
    unfinished.replace(run.path / VERDICT)


def kept_verdicts(run: StoredRun) -> dict[str, GateVerdict]:
    """By agent. There are none if the file is damaged or the run has grown since, as `gate` can give them again."""
    try:
        kept = msgspec.json.decode((run.path / VERDICT).read_bytes(), type=_KeptVerdicts)
    except (OSError, msgspec.DecodeError):
        return {}
    return kept.agents if kept.episodes == len(run) else {}
