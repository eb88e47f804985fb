"""What a change in mid-task does to the verdict."""

import re

from seatrial.core.check import Check
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, Episode


def final_goal(task: Task, episode: Episode) -> tuple[list[Check], list[CheckResult]]:
    """The checks to run, and those that the trace has already settled. A goal changes once the agent is told so."""
    for change in episode.changes:
        if change.kind != "goal_change" or change.told_after is None:
            continue
        if change.code is None and task.interruption is not None:
            return task.interruption.checks, []
        later = episode.steps[change.told_after :]
        detail = f"it called {later[0].tool} at step {later[0].step}" if later else None
        heard = {"name": f"the answer starts with {change.code}", "answer": {"matches": _opens(change.code or "")}}
        return [Check.model_validate(heard)], [CheckResult("no call after the user said to stop", not later, detail)]
    return task.checks, []


def _opens(code: str) -> str:
    return rf"(?i)^\W*{re.escape(code)}"
