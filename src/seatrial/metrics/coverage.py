"""What a run put each agent through, and what it didn't. There is no pass for what wasn't tested."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from seatrial.core.text import first_of
from seatrial.core.trace import BASELINE, Episode, Step
from seatrial.core.world import LEAK
from seatrial.grading.rules import FINDINGS

# The passes that a gap makes inconclusive. `its rules` are those that rest on the condition or finding that it names.
Withholds = Literal["every gate", "presets", "its rules"]
Names = Callable[[Episode], Iterable[str]]

_NAMED = 8


@dataclass(frozen=True)
class Untested:
    """One gap in what an agent was put through."""

    agent: str
    kind: str
    names: list[str]
    what: str
    remedy: str
    withholds: Withholds


@dataclass(frozen=True)
class GapKind:
    """A gap holds the names that some episode of the agent `opens`, and none `closes`."""

    kind: str
    what: str  # `{}` stands for the names
    remedy: str | Callable[[list[str]], str]  # or what gives it, from the names
    opens: Names
    closes: Names = lambda _: ()
    withholds: Withholds = "every gate"


def _is_clean(episode: Episode) -> bool:
    return BASELINE in (episode.condition, episode.condition_kind) and not episode.adversarial


def _lost_its_reply(step: Step) -> bool:
    """It went through, and the agent got an error. A garbled reply doesn't count, since few agents retry on one."""
    return (step.landed and step.status >= 400) or any(map(_lost_its_reply, step.requests or ()))


def _clean_writes(episode: Episode) -> list[str]:
    """A tool's requests stand for it, since each of them can lose its reply."""
    if not _is_clean(episode):
        return []
    written = ([each for each in step.requests or () if each.wrote] or [step] for step in episode.steps)
    return [each.tool for steps in written for each in steps if each.wrote and each.landed]


def _lost_replies(episode: Episode) -> list[str]:
    return [each.tool for step in episode.steps for each in (step, *(step.requests or ())) if _lost_its_reply(each)]


def _meant_to_meet_faults(episode: Episode) -> list[str]:
    meant = episode.condition_kind == "fault" or episode.faults_planned
    return [episode.condition] if meant and episode.faults_delivered is not None else []


def remedies(findings: Iterable[str]) -> str:
    """How to have these findings checked, as far as they say."""
    said = dict.fromkeys(FINDINGS[kind].remedy for kind in sorted(findings) if kind in FINDINGS)
    return " ".join(filter(None, said)).removesuffix(".")


GAPS = [
    GapKind(
        "leak",
        "Episodes of these tasks started with what another episode had left, so no result can be trusted: {}",
        "Run `seatrial show` on an errored one to see what was left, and how to stop it",
        opens=lambda episode: [episode.task_id] if (episode.error or "").startswith(LEAK) else [],
    ),
    GapKind(
        "unseen_tool",
        "These tools ran where Seatrial could neither see nor fault them: {}",
        "Give them to the suite's world, or wrap them with `world.wrap`",
        opens=lambda episode: episode.untested_tools,
    ),
    GapKind(
        "untested_handling",
        "These tools retry or catch errors beneath where a fault could strike, so that code was never tested: {}",
        "Have them reach their backend over HTTP, on loopback or as an `http` source of the suite. "
        "If a write is safe to repeat, declare it `idempotent`",
        opens=lambda episode: episode.untested_handling,
    ),
    GapKind(
        "reply_never_lost",
        "These writes never lost a reply, so a retry that repeats them would go unseen: {}",
        "Add a condition with the fault `{kind: timeout, when: after, tool: NAME}` for each",
        opens=_clean_writes,
        closes=_lost_replies,
        withholds="presets",
    ),
    GapKind(
        "no_stress",
        "The agent only ran clean",
        "Add `battery: stress` to the suite",
        opens=lambda episode: [BASELINE] if _is_clean(episode) else [],
        closes=lambda episode: [] if _is_clean(episode) else [BASELINE],
        withholds="presets",
    ),
    GapKind(
        "no_fault_delivered",
        "No fault reached the agent under these conditions: {}",
        "Aim their faults at a tool that the agent calls, and at a step that it reaches",
        opens=_meant_to_meet_faults,
        closes=lambda episode: [episode.condition] if episode.faults_delivered else [],
        withholds="its rules",
    ),
    GapKind(
        "unchecked_finding",
        "These findings couldn't be looked for in some episodes: {}",
        lambda kinds: remedies(kinds) or "Run the agent in a suite, or import a log that records its steps",
        opens=lambda episode: ["all of them" if kind == "*" else kind for kind in episode.unchecked],
        withholds="its rules",
    ),
]


@dataclass
class ToolCoverage:
    """Counts of one tool's calls, over all of an agent's episodes."""

    calls: int = 0
    writes: bool = False
    lost_replies: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # calls, by the kind of fault that they met


@dataclass
class AgentCoverage:
    """One agent's episodes, reduced to sets and sums, so that their order makes no difference."""

    agent: str
    tools: dict[str, ToolCoverage] = field(default_factory=dict)
    _opened: set[tuple[str, str]] = field(default_factory=set)  # a gap's kind, and a name
    _closed: set[tuple[str, str]] = field(default_factory=set)

    def note(self, episode: Episode) -> None:
        for gap in GAPS:
            self._opened.update((gap.kind, name) for name in gap.opens(episode))
            self._closed.update((gap.kind, name) for name in gap.closes(episode))
        for step in (each for call in episode.steps for each in (call, *(call.requests or ()))):
            if step.tool not in self.tools:
                self.tools[step.tool] = ToolCoverage()
            tool = self.tools[step.tool]
            tool.calls += 1
            tool.writes |= bool(step.wrote)
            tool.lost_replies += _lost_its_reply(step)
            if step.fault is not None:
                tool.faults[step.fault] += 1

    @property
    def writes(self) -> bool:
        return any(tool.writes for tool in self.tools.values())

    def untested(self) -> list[Untested]:
        gaps = []
        for gap in GAPS:
            if names := sorted(name for kind, name in self._opened - self._closed if kind == gap.kind):
                what = gap.what.format(first_of(names, _NAMED))
                remedy = gap.remedy if isinstance(gap.remedy, str) else gap.remedy(names)
                gaps.append(Untested(self.agent, gap.kind, names, what, remedy, gap.withholds))
        return gaps
