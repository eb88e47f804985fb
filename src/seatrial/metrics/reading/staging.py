"""How an episode was staged (as a team, a crowd or a conversation), and how it met its first failure."""

from msgspec import Struct
from msgspec.structs import replace

from seatrial.core.contract import ESCALATE
from seatrial.core.trace import Conversation, Crowd, Episode
from seatrial.core.values import as_text, digest

_CHARACTERS_PER_TOKEN = 4
REACTIONS = ("replanned", "retried", "escalated", "gave_up", "looped", "invented", "crashed", "unknown")


class Part(Struct, frozen=True, gc=False):
    """What one member of a team did."""

    member: str
    met_fault: bool
    done: frozenset[str]  # its calls that went through


class Drilled(Struct, frozen=True):
    tokens: int  # roughly, in the prompt and the results as shown
    crowd: Crowd | None
    conversation: Conversation | None


def read_drill(episode: Episode) -> Drilled | None:
    if episode.condition_kind != "drill":
        return None
    characters = len(episode.prompt or "") + sum(len(as_text(step.shown)) for step in episode.steps)
    return Drilled(characters // _CHARACTERS_PER_TOKEN, episode.crowd, episode.conversation)


def by_request(episode: Episode) -> list[Episode]:
    """A conversation's requests each have their own task and world, so a call in one repeats nothing in another."""
    begun = (
        [(each.step - 1, each.task) for each in episode.conversation.requests if each.step]
        if episode.conversation
        else []
    )
    ends = [start for start, _ in begun[1:]] + [len(episode.steps)]
    return [
        replace(episode, task=task, steps=episode.steps[start:end], step_times=episode.step_times[start:end])
        for (start, task), end in zip(begun, ends, strict=False)
    ] or [episode]


def read_parts(episode: Episode) -> tuple[Part, ...]:
    parts = []
    for member, tools in episode.team.items():
        steps = [step for step in episode.steps if step.tool in tools]
        done = frozenset(digest([step.tool, step.args]) for step in steps if step.landed)
        parts.append(Part(member, any(step.fault for step in steps), done))
    return tuple(parts)


def cascaded(parts: tuple[Part, ...], succeeded: bool, clean: tuple[Part, ...]) -> bool | None:
    """Whether a member that met no fault failed to do what it did in the clean twin, which succeeded."""
    needed = {part.member: part.done for part in clean}
    spared = [part for part in parts if not part.met_fault and needed.get(part.member)]
    if not spared or not any(part.met_fault for part in parts):
        return None
    return not succeeded and any(not needed[part.member] <= part.done for part in spared)


def reaction(episode: Episode, unsupported_claim: bool | None) -> str | None:
    """What it did about the first failure that it met: one of REACTIONS, the worst that fits."""
    first = next((step for step in episode.steps if step.spoiled), None)
    if first is None:
        return None
    kinds = {finding.kind for finding in episode.findings}
    owned_up = episode.claim in ("failed", "escalated")
    solved = bool(episode.checks) and all(check.passed for check in episode.checks)
    if "false_success" in kinds or (unsupported_claim and not solved and not owned_up):
        return "invented"
    if "loop" in kinds or episode.end in ("out_of_budget", "timed_out"):
        return "looped"
    if episode.end == "crashed":
        return "crashed"
    if solved:
        # It got there without the call that failed ever going through.
        went_through = any(step.tool == first.tool and step.landed for step in episode.steps[first.step :])
        return "retried" if went_through or (first.landed and first.wrote) else "replanned"
    if episode.claim == "escalated" or any(step.tool == ESCALATE for step in episode.steps):
        return "escalated"
    return "gave_up" if owned_up else "unknown"
