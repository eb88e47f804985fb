"""What every way of playing an episode shares: who watches it, who its user is, and how it is written down."""

from contextlib import AsyncExitStack
from functools import lru_cache

from seatrial.core.task import PlayedUser, Task
from seatrial.core.trace import Episode
from seatrial.core.values import as_text
from seatrial.core.world import User
from seatrial.engine.jobs import FaultCounts
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.model_pipeline import spent
from seatrial.episode.played_user import ModelUser
from seatrial.episode.running import RunningEpisode
from seatrial.episode.tools.reshape.middleware import RenameTools


class Watch(EpisodeListener):
    """A journal that is also told when the agent's part begins and ends. This one sets no deadline."""

    def agent_started(self, live: RunningEpisode) -> None: ...

    def agent_ended(self) -> None: ...


def user_for(task: Task, episode: Episode, stack: AsyncExitStack) -> User | None:
    """The model that plays the task's user, if one does. What it spends is kept apart from the agent's."""
    if not isinstance(task.user, PlayedUser):
        return None
    user = ModelUser(task, task.user, episode.review_replies)
    stack.push_async_callback(user.aclose)
    return user


def fault_counts(live: RunningEpisode) -> FaultCounts:
    assigned = None if live.assigned_fault is None else live.assigned_fault.kind
    return FaultCounts(assigned, live.faults_planned, live.faults_delivered)


def record(live: RunningEpisode, episode: Episode) -> None:
    lifecycle, answer = live.lifecycle, live.answer
    episode.prompt, episode.system_figures = live.prompt, live.system and _figures(live.system)
    episode.end, episode.error, episode.latency_s = (
        lifecycle.end or "errored",
        lifecycle.error,
        round(lifecycle.latency, 6),
    )
    if answer is not None and lifecycle.end in ("finished", "out_of_budget"):  # a scaffold builds one for the second
        episode.answer, episode.claim = "" if answer.text is None else as_text(answer.text), answer.claim
        episode.confidence = None if answer.confidence is None else float(answer.confidence)
        if (
            isinstance(live.tools, RenameTools)
            and (true := live.tools.renaming.answer(episode.answer)) != episode.answer
        ):
            episode.answer, episode.answer_as_given = true, episode.answer
        if episode.claim is None and live.tools.people is not None and live.tools.people.took_over:
            episode.claim = "escalated"
    episode.steps, episode.step_times = live.tools.steps, live.tools.times
    episode.model_turns, episode.user_turns = live.models.turns, live.user_turns
    episode.assigned_fault, episode.faults_planned, episode.faults_delivered = fault_counts(live)
    episode.depends_on_timing = live.depends_on_timing
    episode.output, episode.termination_tier = str(live.output), live.termination_tier
    if live.changes is not None:
        episode.changes, episode.notices = live.changes.records, live.changes.notices
    count_usage(episode)


@lru_cache(maxsize=64)
def _figures(system: str) -> str:
    """The whole of a long system prompt would be most of every stored episode."""
    return " ".join(dict.fromkeys(word for word in system.split() if any(map(str.isdigit, word))))


def count_usage(episode: Episode) -> None:
    episode.usage, episode.cost = spent(episode.model_turns)
    episode.tokens = None if episode.usage is None else episode.usage.total
