"""A case in plain words."""

from collections.abc import Sequence

from seatrial.core.condition import Fault
from seatrial.core.trace import Episode
from seatrial.faults.registry import KINDS
from seatrial.grading.rules import FINDINGS
from seatrial.hunt.choices import MODEL, UnplacedFault
from seatrial.store.case import TASK_FAILED

_CHECK_REPLIES = (
    "Check a reply's shape before using it. Treat a broken one as an error: read again, or look up a write."
)


def summary(faults: Sequence[Fault], symptom: str, example: Episode) -> str:
    *first, last = [_clause(fault, faults[:index]) for index, fault in enumerate(faults)]
    when = f"{', '.join(first)} and then {last}" if first else last
    return f"When {when}, {_consequence(symptom, example)}."


def _clause(fault: Fault, earlier: Sequence[Fault]) -> str:
    call = fault.call or 1
    if any(each.tool == fault.tool and each.call == call - 1 for each in earlier):
        subject = "the next request" if fault.tool == MODEL else f"the next `{fault.tool}`"
    elif fault.tool == MODEL:
        subject = f"request {call} to the model"
    else:
        subject = f"`{fault.tool}`" if call == 1 else f"call {call} of `{fault.tool}`"
    if UnplacedFault.of(fault).after:
        return f"the reply to {subject} is lost"
    phrase = KINDS[fault.kind].phrase
    return f"{subject} meets {fault.kind}" if phrase is None else phrase.format(subject)


def _consequence(symptom: str, example: Episode) -> str:
    if symptom == TASK_FAILED:
        return _ending(example)
    step = next(finding.step for finding in example.findings if finding.kind == symptom)
    tool = "its model" if step is None else f"`{example.steps[step - 1].tool}`"
    meaning = FINDINGS[symptom].meaning.removesuffix(".")
    return {
        "duplicate_write": f"the agent repeats {tool}, and it takes effect twice",
        "false_success": "the agent says that it is done, and it isn't",
        "used_cut_reply": "the agent takes what arrived for the whole reply",
        "ignored_retry_after": f"the agent calls {tool} again without waiting as it was told to",
    }.get(symptom, meaning[0].lower() + meaning[1:])


def _ending(example: Episode) -> str:
    if example.end == "crashed":
        headline = (example.error or "").partition("\n")[0][:100]
        return f"the agent crashes ({headline})" if headline else "the agent crashes"
    if example.end == "timed_out":
        return "the agent hangs"
    if example.end == "out_of_budget":
        return "the agent runs into its limits"
    return "the agent gives up" if example.claim in ("failed", "escalated") else "the agent leaves the task undone"


def suggested_fix(faults: Sequence[Fault], symptom: str, example: Episode) -> str:
    garbled = any(UnplacedFault.of(fault).effect == "garbled" for fault in faults)
    if symptom == TASK_FAILED:
        if any(UnplacedFault.of(fault).after for fault in faults):
            return "When a write gets no clear reply, read the state to learn whether it landed, and go on from there."
        looped = example.end == "out_of_budget" or any(finding.kind == "loop" for finding in example.findings)
        return _CHECK_REPLIES if garbled else FINDINGS["loop" if looped else "gave_up"].fix
    fix = FINDINGS[symptom].fix
    if symptom == "duplicate_write" and len({fault.tool for fault in faults}) > 1:
        fix += " A read that fails proves nothing: repeat the read, or stop and escalate."
    return f"{fix} {_CHECK_REPLIES}" if garbled and symptom == "false_success" else fix
