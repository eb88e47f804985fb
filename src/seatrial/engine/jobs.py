"""What goes to a worker, and what comes back."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from seatrial.core.condition import Condition
from seatrial.core.model import Usage
from seatrial.core.task import Task
from seatrial.core.trace import Change, End, Episode, ModelTurn, Notice, Step
from seatrial.episode.model_pipeline import count_usage, spent
from seatrial.faults.injector import FaultCounts
from seatrial.store.codec import Packer, unpack
from seatrial.store.writer import StoredRow


class PartialEpisode(Struct, kw_only=True):
    """What is left of an episode that took its worker down."""

    end: End
    error: str
    latency: float | None
    steps: list[Step]
    step_times: list[tuple[float, float]]
    model_turns: list[ModelTurn]
    output: str
    faults: FaultCounts
    changes: list[Change] = []
    notices: list[Notice] = []
    can_rebuild: bool = True

    def write_to(self, episode: Episode) -> None:
        for name in ("end", "error", "steps", "step_times", "model_turns", "output", "changes", "notices"):
            setattr(episode, name, getattr(self, name))
        episode.latency_s = self.latency
        episode.assigned_fault, episode.faults_planned, episode.faults_delivered = self.faults
        count_usage(episode)


class Job(NamedTuple):
    agent: str
    task_id: str
    condition: str
    trial: int
    recorded: bytes | None = None  # a packed episode, whose model replies are reused until the requests differ
    own_condition: Condition | None = None  # for a condition that the suite doesn't have, as in a hunt
    own_task: Task | None = None  # in place of the suite's task, in that task's world
    recorded_only: bool = False  # the episode ends where the model would have to be asked
    reruns: int = 0
    alone: bool = False  # it is suspected of a crash, or its stage asks, so nothing runs beside it
    partial: PartialEpisode | None = None  # it isn't played again, only judged
    clean: tuple[bytes, ...] = ()  # packed clean episodes of this agent and task, from which the reference is learnt


class OpenedFile(NamedTuple):
    path: str
    written: bool


class JobResult(NamedTuple):
    """A finished episode, packed, beside the little that a run needs to know without unpacking it."""

    row: StoredRow
    success: bool | None
    tokens_spent: int | None  # shared replies left out; None when unknown
    cost_spent: float | None
    files: Sequence[OpenedFile] = ()  # that its worker has opened since its last result

    @classmethod
    def of(cls, episode: Episode, packer: Packer) -> "JobResult":
        tokens, cost = _newly_spent(episode)
        return cls(StoredRow.of(episode, packer), episode.success, tokens, cost)

    def episode(self, transcript: bool = True) -> Episode:
        return unpack(self.row.packed, transcript)


def _newly_spent(episode: Episode) -> tuple[int | None, float | None]:
    """Tokens and dollars, for the agent's model and for those that reviewed its work."""
    turns = episode.model_turns
    reviews = episode.review_replies
    for each in episode.companions:
        turns = turns + each.model_turns
        reviews = reviews + each.review_replies
    fresh = [turn for turn in turns if not turn.shared and turn.error is None]
    usage, cost = spent(fresh) if fresh else (Usage(), 0.0)
    tokens = None if usage is None else usage.total
    if episode.scripted:
        cost = 0.0
    for reply in reviews:
        tokens = None if tokens is None or reply.usage is None else tokens + reply.usage.total
        cost = None if cost is None or reply.cost is None else cost + reply.cost
    return tokens, cost
