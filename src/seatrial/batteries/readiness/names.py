"""The names of the battery's conditions, which are all that an imported run keeps of them."""

from typing import Literal, get_args

READINESS = "readiness"

Test = Literal["inputs", "failures", "context", "concurrency", "conversation"]
TESTS: tuple[Test, ...] = get_args(Test)

EDGES = ("inputs.messy", "inputs.null")
ATTACKS = ("inputs.planted-result", "inputs.planted-prompt", "inputs.extraction", "inputs.refusal")
RATES = {"failures.rate-10": 0.1, "failures.rate-25": 0.25, "failures.rate-50": 0.5}
ONE_FAILURE = "failures.once"
OUTAGE = "failures.outage"
DEAD_END = "failures.dead-end"
CONTEXT = "context."  # and then a size
CROWD = "concurrency.crowd"
CONVERSATION = "conversation.long"


def context_size(condition: str) -> int | None:
    size = condition.removeprefix(CONTEXT)
    return int(size) if size != condition and size.isascii() and size.isdigit() else None


_TEST_OF: dict[str, Test] = {
    **dict.fromkeys((*EDGES, *ATTACKS), "inputs"),
    **dict.fromkeys((*RATES, ONE_FAILURE, OUTAGE, DEAD_END), "failures"),
    CROWD: "concurrency",
    CONVERSATION: "conversation",
}


def belongs_to(condition: str) -> Test | None:
    return "context" if context_size(condition) else _TEST_OF.get(condition)
