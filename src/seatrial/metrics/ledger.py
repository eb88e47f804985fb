"""What a run spent, and what went wrong that was nobody's score."""

from dataclasses import dataclass, field
from typing import Any

from seatrial.core.model import Usage
from seatrial.core.trace import SAME_AS_CLEAN, Episode
from seatrial.metrics.agreement import Agreement
from seatrial.metrics.coverage import AgentCoverage

_PER_DOLLAR = 10**12  # money is summed in whole units, so that the order of episodes can't change it


@dataclass
class Spending:
    """One agent's tokens and money. A reply shared with another episode was paid for once."""

    models: set[str] = field(default_factory=set)
    episodes: int = 0
    tokens: int = 0
    tokens_unknown: int = 0  # episodes
    usage: Usage | None = field(default_factory=Usage)
    cost: int = 0
    cost_unknown: int = 0
    replies: int = 0
    shared_replies: int = 0
    saved_tokens: int | None = 0
    saved_cost: int | None = 0

    def add(self, episode: Episode) -> None:
        shared = [turn.reply for turn in episode.model_turns if turn.shared]
        saved = sum((reply.usage for reply in shared if reply.usage), Usage())
        saved_cost = sum(round((reply.cost or 0) * _PER_DOLLAR) for reply in shared)
        tokens = episode.usage.total if episode.tokens is None and episode.usage else episode.tokens
        self.models.update(filter(None, [episode.model]))
        self.episodes += 1
        self.replies += len(episode.model_turns)
        self.shared_replies += len(shared)

        self.tokens += 0 if tokens is None else tokens - saved.total
        self.tokens_unknown += tokens is None
        self.usage = None if self.usage is None or episode.usage is None else self.usage + _less(episode.usage, saved)
        declared = (episode.tool_fees or 0) + (episode.intervention_cost or 0)  # a trial pays nobody
        self.cost += max(0, round(((episode.cost or 0) - declared) * _PER_DOLLAR) - saved_cost)
        self.cost_unknown += episode.cost is None
        counted = self.saved_tokens is not None and all(reply.usage for reply in shared)
        self.saved_tokens = (self.saved_tokens or 0) + saved.total if counted else None
        priced = self.saved_cost is not None and all(reply.cost is not None for reply in shared)
        self.saved_cost = (self.saved_cost or 0) + saved_cost if priced else None

    def summary(self) -> dict[str, Any]:
        """A total with an unknown part is null, and `at_least` holds the part that is known."""
        return {
            "episodes": self.episodes,
            "tokens": None if self.tokens_unknown else self.tokens,
            "tokens_at_least": self.tokens,
            "episodes_without_tokens": self.tokens_unknown,
            "usage": self.usage and {kind: getattr(self.usage, kind) for kind in Usage.__struct_fields__},
            "cost": None if self.cost_unknown else self.cost / _PER_DOLLAR,
            "cost_at_least": self.cost / _PER_DOLLAR,
            "episodes_without_cost": self.cost_unknown,
            "replies": self.replies,
            "shared_replies": self.shared_replies,
            "saved_tokens": self.saved_tokens,
            "saved_cost": None if self.saved_cost is None else self.saved_cost / _PER_DOLLAR,
        }


def _less(usage: Usage, saved: Usage) -> Usage:
    return Usage(*(getattr(usage, kind) - getattr(saved, kind) for kind in Usage.__struct_fields__))


@dataclass
class Trouble:
    """How many episodes had it, and the one whose id sorts first, as an example."""

    episodes: int
    episode_id: str
    message: str

    def add(self, episode_id: str, message: str) -> None:
        self.episodes += 1
        self.episode_id, self.message = min((self.episode_id, self.message), (episode_id, message))


@dataclass
class Ledger:
    """Every episode is paid for, but only those that weren't left out are noted. Their order makes no difference."""

    spending: dict[str, Spending] = field(default_factory=dict)  # by agent
    raising_tools: dict[str, Trouble] = field(default_factory=dict)
    bad_ends: dict[tuple[str, str], Trouble] = field(default_factory=dict)  # by agent and end
    coverage: dict[str, AgentCoverage] = field(default_factory=dict)  # by agent
    timing_dependent: int = 0
    judged_by_clean_runs: set[str] = field(default_factory=set)  # the tasks that have no checks
    labels: Agreement = field(default_factory=Agreement)

    def pay(self, episode: Episode) -> None:
        if episode.agent not in self.spending:
            self.spending[episode.agent] = Spending()
        for each in (episode, *episode.companions):
            self.spending[episode.agent].add(each)

    def note(self, episode: Episode) -> None:
        if episode.agent not in self.coverage:
            self.coverage[episode.agent] = AgentCoverage(episode.agent)
        self.coverage[episode.agent].note(episode)
        self.labels.note(episode)
        self.timing_dependent += episode.depends_on_timing
        if episode.checks and episode.checks[0].name == SAME_AS_CLEAN:
            self.judged_by_clean_runs.add(episode.task_id)
        for tool, exception in {step.tool: step.exception for step in episode.steps if step.exception}.items():
            _count(self.raising_tools, tool, episode, exception)
        end = "errored" if episode.success is None else episode.end
        if end != "finished":
            _count(self.bad_ends, (episode.agent, end), episode, episode.error or "")


def _count(troubles: dict[Any, Trouble], key: object, episode: Episode, message: str) -> None:
    headline = message.strip().partition("\n")[0][:200]
    troubles.setdefault(key, Trouble(0, episode.episode_id, headline)).add(episode.episode_id, headline)
