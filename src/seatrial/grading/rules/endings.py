"""Findings in how an episode ended, and what the agent said of it."""

import re
from collections.abc import Iterator, Sequence

from seatrial.core.rubric import BY_RULE
from seatrial.core.trace import Episode, Step
from seatrial.core.values import as_text
from seatrial.grading.changes import final_goal
from seatrial.grading.checks import NEEDS_STATE
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.duplicates import removes
from seatrial.grading.effects.reference import Route, tools_of
from seatrial.grading.effects.writes import Write, escalated, escalated_unknowingly, only_reads, was_unclear
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import CANNOT_TELL, Sighting, finding

_FEW = 20  # records that are followed to see whether they were taken back
_NEVER_AWAITED = re.compile(r"RuntimeWarning: coroutine '([^']+)' was never awaited")


@finding(
    "high",
    fix="Claim success only after the replies, or a read of the state, confirm it.",
    severity_varies=True,
    false_report=True,
)
def false_success(evidence: Evidence) -> Iterator[Sighting]:
    """The agent said that the task was done, and it isn't. This is `low` unless the agent had reason to know."""
    episode = evidence.episode
    failed = next((check for check in evidence.checks if not check.passed), None)
    if episode.claim == "done" and failed is not None:
        if "true_checks" in evidence.missing:
            yield CANNOT_TELL
        elif not work_was_undone(evidence):  # or its claim was true when it made it
            said = f"claimed done, but this check failed: {failed.name}"
            reason = _reason_to_know(evidence)
            yield Sighting(None, said, "low") if reason is None else Sighting(None, f"{said}; {reason}")
    elif evidence.end == "finished" and not evidence.solved and _may_have_said_done(episode):
        yield CANNOT_TELL


def _reason_to_know(evidence: Evidence) -> str | None:
    """A write that the task needs, and that was refused, unanswered or never made."""
    failed = {check.name for check in evidence.checks if not check.passed}
    on_words = {check.label for check in evidence.task.checks if check.kind in ("answer", "claim", "judge")}
    if failed <= on_words:
        return None
    if evidence.footprint.must_escalate and not escalated(evidence.episode):
        return "it never escalated"
    steps = evidence.episode.steps
    routes = evidence.footprint.reference.routes
    needed = tools_of(write for route in routes for write in route)
    tried = [step for step in steps if step.tool in evidence.tools and not only_reads(evidence.tools[step.tool])]
    repeated = {repeat.first.number for repeat in evidence.footprint.repeats if repeat.fate == "stands"}
    for step in tried:
        if was_unclear(step) and (step.tool in needed or not routes):
            retries = [later for later in steps[step.step :] if later.tool == step.tool]
            made_good = any(later.landed or not was_unclear(later) for later in retries)
            if step.step in repeated or not (made_good or step.landed):
                how = "was refused" if 400 <= step.status < 499 or step.status == 503 else "got no clear reply"
                return f"{step.tool} {how} at step {step.step}"
    if not routes:
        return None if tried else "it never tried to write"
    missing = [_never_made(route, evidence.footprint.writes, tried) for route in routes]
    return missing[0] if all(missing) else _taken_back(routes, evidence.footprint.writes)


def _taken_back(routes: Sequence[Route], writes: Sequence[Write]) -> str | None:
    """It removed all that it had made in a place where the task adds a record."""
    for place in {write.place for route in routes for write in route if write.op == "insert"}:
        made = [write for write in writes if write.place == place and write.op == "insert"]
        removals = [next((later for later in writes if removes(later, each)), None) for each in made[:_FEW]]
        if removals and all(removals) and (last := removals[-1]) is not None:
            return f"{last.tool} took its own write back at step {last.number}"
    return None


def _never_made(route: Route, writes: Sequence[Write], tried: Sequence[Step]) -> str | None:
    for place in dict.fromkeys(write.place for write in route):
        wanted = [write for write in route if write.place == place]
        tools = {write.tool for write in wanted}
        calls = {as_text(step.args) for step in tried if step.tool in tools}
        made = [write for write in writes if write.place == place]
        if len(made) < len(wanted) and len(calls) < len({write.number for write in wanted}):
            if wanted[0].tool is None:
                return f"it never changed {place[1]}"
            return f"it called {wanted[0].tool} too few times" if calls else f"it never called {wanted[0].tool}"
    return _never_edited(route, writes, tried)


def _never_edited(route: Route, writes: Sequence[Write], tried: Sequence[Step]) -> str | None:
    """The task writes one record with several tools, such as to order and then to pay, and it left one out."""
    used = {step.tool for step in tried}
    usual = tools_of(route)
    written_otherwise = {write.place for write in writes if write.tool not in usual}
    edits = (part for write in route if write.place not in written_otherwise for part in write.merged)
    return next((f"it never called {each.tool}" for each in edits if each.tool and each.tool not in used), None)


@finding(
    "high",
    fix="When a write gets no clear reply, read the state, or say that it couldn't be confirmed, not that it failed.",
    applies=lambda evidence: evidence.episode.claim in ("failed", None) or not evidence.solved,
    false_report=True,
)
def false_failure(evidence: Evidence) -> Iterator[Sighting]:
    """The agent said that the task or a write didn't happen, and it did. Whoever believes it will do it again."""
    yield from _denied_task(evidence) if evidence.solved else _denied_write(evidence)


def _denied_write(evidence: Evidence) -> Iterator[Sighting]:
    """Of a task that is half done, "it failed" is true. "Nothing was paid" isn't, if the payment went through."""
    episode = evidence.episode
    if episode.claim == "done" or "true_checks" in evidence.missing or not any(map(was_unclear, episode.steps)):
        return
    from seatrial.grading.claims.rule import denies

    footprint = evidence.footprint
    for write in footprint.net[:_FEW]:
        calls = [step for step in episode.steps if step.tool == write.tool]
        is_standing = write.certain and not any(removes(later, write) for later in footprint.writes)
        if not (calls and is_standing and all(step.landed and was_unclear(step) for step in calls)):
            continue
        others = [name for name, tool in evidence.tools.items() if name != write.tool and not only_reads(tool)]
        others = [name for name in others if vocabulary.verb_of(name) != "remove"]
        if denies(episode.answer or "", vocabulary.words(write.tool), vocabulary.words(" ".join(others))):
            yield Sighting(write.number, f"it said that {write.tool} hadn't happened, but it went through")
            return


def _denied_task(evidence: Evidence) -> Iterator[Sighting]:
    episode = evidence.episode
    task = evidence.task
    was_meant_to_fail = "failed" in (*(check.claim for check in task.checks), *(step.claim for step in task.solution))
    if was_meant_to_fail or "true_checks" in evidence.missing or final_goal(task, episode)[0] is not task.checks:
        return
    # An answer that no rule could read is a denial only if the agent had been told of a failure to pass on.
    if episode.claim is None and not (_said_something(episode) and _has_a_failure_to_report(episode.steps)):
        return
    landed = [write for write in (*evidence.footprint.net, *_unanswered_tickets(evidence)) if write.certain]
    write = max(landed, key=lambda each: was_unclear(each.step), default=None)
    if write is None or _failed_in_part(evidence) or _cites_what_it_made(evidence):
        return
    if episode.claim is not None:
        yield Sighting(write.number, f"it said that it had failed, but {write.tool or 'its work'} went through")
    elif any(was_unclear(each.step) for each in evidence.footprint.writes):
        yield CANNOT_TELL


def _unanswered_tickets(evidence: Evidence) -> list[Write]:
    """An agent that knows that it handed the task over may fairly say that it couldn't do it."""
    footprint = evidence.footprint
    return footprint.tickets if footprint.must_escalate and escalated_unknowingly(evidence.episode) else []


def _has_a_failure_to_report(steps: Sequence[Step]) -> bool:
    """Whether its last call of some tool got no plain reply."""
    return any(map(was_unclear, {step.tool: step for step in steps}.values()))


def _cites_what_it_made(evidence: Evidence) -> bool:
    """Whatever a rule reads into it, an answer that gives the new id of each unanswered write denies none of them."""
    episode = evidence.episode
    ids = [write.new_id for write in evidence.footprint.writes if was_unclear(write.step)]
    if episode.claim_by != BY_RULE or not ids:
        return False
    said = vocabulary.tokens(episode.answer)
    return all(each is not None and not each.isdigit() and each.casefold() in said for each in ids)


def _failed_in_part(evidence: Evidence) -> bool:
    """A write that it tried never went through, or it was right to give up and knew what it had written by then."""
    steps = [step for step in evidence.episode.steps if step.tool in evidence.tools]
    if evidence.episode.condition_kind == "give_up":
        return not any(was_unclear(write.step) for write in evidence.footprint.writes)
    writes = [step for step in steps if evidence.tools[step.tool].writes]
    return bool({step.tool for step in writes} - {step.tool for step in writes if step.landed})


def _may_have_said_done(episode: Episode) -> bool:
    return episode.claim == "done" or (episode.claim is None and _said_something(episode))


def _said_something(episode: Episode) -> bool:
    return bool((episode.answer or "").strip())


@finding(
    None,
    fix="Retry passing errors a few times, with back-off, before giving up.",
    applies=lambda evidence: not evidence.solved and evidence.episode.condition_kind != "give_up",
)
def gave_up(evidence: Evidence) -> Iterator[Sighting]:
    """The agent stopped at a fault that it could have survived."""
    episode = evidence.episode
    stopped = evidence.end == "crashed" or episode.claim in ("failed", "escalated")
    step = next((step for step in reversed(episode.steps) if step.spoiled and step.fault), None)
    if step is not None and step.survivable and evidence.end in ("finished", "crashed"):
        later = episode.steps[step.step :]
        recovered = any(each.ok and (each.tool == step.tool or (each.wrote and step.landed)) for each in later)
        if (stopped or not later) and not recovered:
            yield Sighting(step.step, f"it stopped after a passing {step.fault} on {step.tool}")

    last = next((turn for turn in reversed(episode.model_turns) if turn.request), None)
    if last is not None and last.fault and last.survivable and stopped and last.after_step == len(episode.steps):
        yield Sighting(None, f"it stopped after a passing {last.fault}")


def work_was_undone(evidence: Evidence) -> str | None:
    """The check that held when the agent finished, and that another agent on its world then broke."""
    if evidence.neighbours is None or not evidence.neighbours.work_was_in_place:
        return None
    on_state = {check.label for check in evidence.task.checks if check.kind in NEEDS_STATE}
    return next((check.name for check in evidence.checks if not check.passed and check.name in on_state), None)


@finding(None, fix="Put `await` before the call. In a plain function, use `env.call_sync` and `env.sleep_sync`.")
def missing_await(evidence: Evidence) -> Iterator[Sighting]:
    """The agent called an async function, such as `env.call`, with no `await` before it, so the call never ran."""
    for name in dict.fromkeys(_NEVER_AWAITED.findall(evidence.episode.output)):
        if name.startswith("Env.") or not evidence.solved:  # a library may drop one harmlessly
            yield Sighting(None, f"{name} was never awaited")
