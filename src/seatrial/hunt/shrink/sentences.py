"""A case in plain words."""

from collections.abc import Sequence

from seatrial.core.condition import Fault
from seatrial.faults.registry import KINDS
from seatrial.hunt.choices import MODEL, UnplacedFault


def summary(faults: Sequence[Fault], what_it_did: str) -> str:
    *first, last = [_clause(fault, faults[:index]) for index, fault in enumerate(faults)]
    when = f"{', '.join(first)} and then {last}" if first else last
    return f"When {when}, {what_it_did}."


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
