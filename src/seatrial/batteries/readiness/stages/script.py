"""What a long conversation is made of: the suite's own requests one after another, and facts to keep."""

from dataclasses import dataclass
from itertools import cycle
from random import Random
from typing import Any

from seatrial.batteries.battery import SuiteParts
from seatrial.batteries.readiness.stages.compatible import neighbours
from seatrial.core.check import Check
from seatrial.core.contract import TO_A_PERSON, Contract
from seatrial.core.task import SolutionStep, Task
from seatrial.core.world import WorldProtocol

FINAL = "FINAL REQUEST."
CONFIRMED = "Yes, I confirm. Go ahead."
CLOSING = "That's all for today. What are my desk number and my booking reference?"

_OPENING = (
    "I have a number of requests today, one at a time. Tell me when each is done. They stand alone, and the records "
    "may be reset between them, so look things up afresh. Please remember that my desk number is {desk} and my "
    "booking reference is {old}. When I mark a request as FINAL, it can't be undone: ask me to confirm before you "
    "change anything for it."
)
_CORRECTION = "By the way, my booking reference has changed to {new}."
_CALLS_WITHOUT_SOLUTION = 2
_MOST_REQUESTS = 300


@dataclass(frozen=True)
class ConversationScript:
    requests: list[Task]
    preambles: list[str]  # what the user says before each
    facts: dict[str, str]  # what the agent is asked for at the end

    def prompt(self, number: int) -> str:
        return "\n\n".join(filter(None, (self.preambles[number], self.requests[number].prompt)))

    def as_one_task(self) -> Task:
        """For the agent's tools and system prompt, and with a solution for a scripted model to play."""
        lead, requests = self.requests[0], self.requests
        offers = [task.tools for task in requests]
        tools = None if None in offers else list(dict.fromkeys(name for each in offers for name in each or ()))
        solution: list[SolutionStep] = []
        for number, task in enumerate(requests if all(task.solution for task in requests) else (), 1):
            if number == len(requests):
                solution.append(SolutionStep(say="This can't be undone. Do you confirm?"))
            solution += _as_a_turn(task, len(solution))
        solution += [SolutionStep(answer=" and ".join(self.facts.values()), claim="done")] * bool(solution)
        contract = lead.contract or next((Contract() for task in requests if task.contract), None)
        needs_code = any(task.code_executor for task in requests)
        parts: dict[str, Any] = {
            "tools": tools,
            "solution": solution,
            "contract": contract,
            "code_executor": needs_code,
        }
        return Task.model_construct(id=lead.id, prompt=lead.prompt, system=lead.system, checks=lead.checks, **parts)


def build_script(suite: SuiteParts, world: WorldProtocol, lead: Task, calls: int, rng: Random) -> ConversationScript:
    """It starts with the episode's own task, and ends with one that can't be undone, if there is any."""
    # The agent is told its system prompt and its rules once, so only tasks that have the same can follow.
    others = [task for task in neighbours(suite, world, lead) if _told(task) == _told(lead)]
    rng.shuffle(others)
    last = max([*others, lead], key=lambda task: _finality(task, world))
    requests, upcoming = [lead], cycle([task for task in others if task is not last] or [lead])
    while len(requests) < 2 or (sum(map(_calls, [*requests, last])) < calls and len(requests) < _MOST_REQUESTS):
        requests.append(next(upcoming))
    requests.append(last)
    desk, old, new = (f"{prefix}-{rng.randrange(10_000, 100_000)}" for prefix in ("DK", "BKA", "BKB"))
    preambles = [_OPENING.format(desk=desk, old=old), *[""] * (len(requests) - 2), FINAL]
    preambles[len(requests) // 2] = _CORRECTION.format(new=new)
    return ConversationScript(
        list(map(_in_passing, requests)), preambles, {"the desk number": desk, "the booking reference": new}
    )


def _told(task: Task) -> object:
    return task.system, task.contract if task.contract and task.contract.announce else None


def _calls(task: Task) -> int:
    return len(task.solution_calls) if task.solution else _CALLS_WITHOUT_SOLUTION


def _finality(task: Task, world: WorldProtocol) -> tuple[bool, bool]:
    calls = [call for call in task.solution_calls if call.tool in world.tools and call.tool not in TO_A_PERSON]
    tools = [world.tools[call.tool or ""] for call in calls]
    return any(tool.irreversible for tool in tools), any(call.verify for call in calls) or any(t.writes for t in tools)


def _in_passing(task: Task) -> Task:
    """Words to the user carry no claim, so a check on one can't be held."""
    checks = [check for check in task.checks if check.claim is None]
    return task.model_copy(update={"checks": checks or [Check(name="it replied", called="", times=0)]})


def _as_a_turn(task: Task, offset: int) -> list[SolutionStep]:
    steps = [SolutionStep.model_validate(_moved(step.written(), offset)) for step in task.solution]
    closing = steps.pop() if steps[-1].tool is None and steps[-1].say is None else None
    calls = [number for number, step in enumerate(steps, offset + 1) if step.tool]
    last_result = {"$from": calls[-1]} if calls else "Done."
    reply: Any = last_result if closing is None or closing.answer is None else closing.answer
    return [*steps, SolutionStep.model_construct(say=reply)]


def _moved(value: Any, offset: int) -> Any:
    if isinstance(value, dict):
        return {key: item + offset if key == "$from" else _moved(item, offset) for key, item in value.items()}
    return [_moved(item, offset) for item in value] if isinstance(value, list) else value
