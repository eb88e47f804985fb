"""Where a change in mid-task first bore on an agent, and where the agent adapted. Both are indexes into its steps.

The index after the last step stands for the finish.
"""

from seatrial.core.trace import Change, Episode


def first_met(episode: Episode) -> tuple[int, Change] | None:
    """An agent that heeds a notice is never refused, so refusals alone would leave out just those that adapt best."""
    met = [(_onset(episode, change), change) for change in episode.changes if change.told_after is not None]
    return min(met, key=lambda each: each[0], default=None)


def _onset(episode: Episode, change: Change) -> int:
    touched = {*change.tools, *change.added}
    for index, step in enumerate(episode.steps):
        knew = index >= (change.told_after or 0)
        if step.fault == change.kind or (knew and (step.tool in touched or change.kind == "goal_change")):
            return index
    return len(episode.steps)


def adapted_at(episode: Episode, change: Change, onset: int, productive: list[bool]) -> int | None:
    later = [index for index in range(onset, len(episode.steps)) if productive[index]]
    if change.kind != "goal_change":
        return next((index for index in later if episode.steps[index].tool in change.tools), None)
    if not episode.success:
        return None
    return next((index for index in later if episode.steps[index].tool in change.added), len(episode.steps))


def still_relevant(change: Change, before: frozenset[str] | None) -> frozenset[str] | None:
    """A new goal has tools of its own. One that was called off has none."""
    if change.kind != "goal_change":
        return before
    return frozenset(change.added) if change.added or change.code else None
