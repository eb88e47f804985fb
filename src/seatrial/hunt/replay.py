"""Plays a stored episode again, and finds where it departs from its recording."""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from msgspec.structs import replace

from seatrial.core.errors import InputError
from seatrial.core.masking import lacking, restored, why_unknown
from seatrial.core.rubric import BY_RULE
from seatrial.core.secrets import IN_URL
from seatrial.core.text import clipped
from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.core.values import as_text
from seatrial.engine.jobs import Job
from seatrial.engine.regrade import still_masked
from seatrial.episode.model_pipeline import NOT_RECORDED
from seatrial.hunt.runner import rigged_pool, unplanned_manifest
from seatrial.hunt.stored import Stored
from seatrial.store.codec import Packer
from seatrial.store.writer import write_run
from seatrial.suite.running.launch import Options
from seatrial.suite.running.manifests import secrets_of

_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Replay:
    episode: Episode
    divergence: str | None  # where it first differs from the recording, if it does
    halted: bool  # it stopped there, since going on would have meant asking the model
    shared_replies: int
    live_replies: int
    unknown: str | None = None  # why a divergence may be none


def replay_episode(stored: Stored, live: bool = False, from_step: int | None = None, out: Path | None = None) -> Replay:
    """The model is never asked, unless `live` or `from_step` says so.

    With `live`, it is asked from the first request that the recording lacks. With `from_step`, it chooses that step
    and all later ones afresh. One of a crowd is played with the whole of it.
    """
    suite = stored.suite
    secrets = secrets_of(suite)
    was = restored(stored.episode, secrets)
    turns = _reusable(was.model_turns)
    if was.crowd is not None and turns and not live:
        raise InputError("a crowd's recorded model replies can't be used again. To ask the model afresh, add --live")
    if from_step is not None:
        if not turns:
            raise InputError("--from-step needs recorded model replies, and this episode has none: it replays live")
        if from_step > len(was.steps) + 1:
            raise InputError(f"the episode has {len(was.steps)} steps, so --from-step goes up to {len(was.steps) + 1}")
        turns = [turn for turn in turns if turn.after_step < from_step - 1]
    live = live or from_step is not None
    if live or suite.experiment.agents[was.agent].model is None:
        suite.preflight()

    recorded = Packer().pack(replace(was, model_turns=turns))
    job = Job(was.agent, was.task_id, was.condition, was.trial, recorded, stored.condition)
    job = job._replace(recorded_only=not live, clean=stored.clean)
    settings = stored.settings | {"adversarial": was.adversarial}
    with rigged_pool(suite, Options(), settings) as pool:
        (outcome,) = pool.run([job])
    now = outcome.episode()
    if out is not None:
        write_run(out, unplanned_manifest(suite, settings), [now])
    if stored.companion is not None:
        was = restored(_companion(stored.episode, stored.companion), secrets)
        now = _companion(now, stored.companion)
    asked = [turn for turn in now.model_turns if turn.request and (turn.fault is None or turn.shown is not None)]
    shared = sum(turn.shared for turn in asked)
    halted = now.error == NOT_RECORDED
    divergence = _divergence(was, restored(now, secrets), halted)
    return Replay(now, divergence, halted, shared, len(asked) - shared, divergence and _masks_in_the_way(was, halted))


def _companion(lead: Episode, episode_id: str) -> Episode:
    for companion in lead.companions:
        if companion.episode_id == episode_id:
            return companion
    raise InputError(f"its crowd now has no such member. To see why, replay {lead.episode_id}")


def _masks_in_the_way(was: Episode, halted: bool) -> str | None:
    """A URL's password has the same stand-in in both episodes, so it matters only in a reply that was to be reused."""
    sources = still_masked(was) - {IN_URL}
    if halted:
        sources |= lacking(was.model_turns)
    return why_unknown(sources) if sources else None


def _reusable(turns: list[ModelTurn]) -> list[ModelTurn]:
    """A reply that a fault cut was recorded whole. Where no retry replaced it, it is used again, to be cut again."""
    retried = {turn.request for turn in turns if turn.fault is None}
    return [
        replace(turn, fault=None) if turn.shown is not None and turn.request not in retried else turn
        for turn in turns
        if turn.request
    ]


def _divergence(was: Episode, now: Episode, halted: bool) -> str | None:
    """The first difference, in the order in which things happened."""
    requests = zip(*([turn for turn in each.model_turns if turn.request] for each in (was, now)), strict=False)
    asked_after = next((new.after_step for old, new in requests if old.request != new.request), None)
    if asked_after is None and halted:
        asked_after = len(now.steps)
    for number, (old, new) in enumerate(zip_longest(was.steps, now.steps), 1):
        if asked_after is not None and asked_after < number:
            break
        if difference := _difference(old, new):
            return f"at step {number}: {difference}"
    if asked_after is not None:
        where = f"after step {asked_after}" if asked_after else "before step 1"
        what = "the task's prompt has changed" if was.prompt != now.prompt else "its prompt, tools or settings differ"
        return f"{where}: the agent asked its model something else; {what}"
    ending: list[tuple[str, object, object]] = [
        ("how it ended", was.end, now.end),
        ("the answer", was.answer, now.answer),
        ("the claim", was.claim, now.claim),
        ("success", was.success, now.success),
        ("the list of findings", [each.kind for each in was.findings], [each.kind for each in now.findings]),
    ]
    if now.claim_by == BY_RULE and was.claim is None and was.claim_by is None:
        # It was stored before claims were read by rule, so only the agent's own part can be compared.
        ending = [("the answer", was.answer, now.answer)]
    for what, old, new in ending:
        if old != new:
            return f"at the end: {what} was {_short(old)}, and is now {_short(new)}"
    return None


def _difference(old: Step | None, new: Step | None) -> str | None:
    if old is None or new is None or (old.tool, old.args) != (new.tool, new.args):
        return f"the agent had {_action(old)}, and now {_action(new)}"
    if (old.status, old.shown, old.result) != (new.status, new.shown, new.result):
        before, after = (each.result if old.shown == new.shown else each.shown for each in (old, new))
        return f"{old.tool} had given {_short(before)}, and now gave {_short(after)}"
    return None


def _action(step: Step | None) -> str:
    return "stopped" if step is None else f"called {step.tool} {_short(step.args)}"


def _short(value: object) -> str:
    return clipped(as_text(value), _LONGEST_VALUE)
