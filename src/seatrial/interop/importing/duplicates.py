"""Duplicate writes in a log. Its state can't be seen, so the replies to two equal calls are the evidence."""

from collections.abc import Sequence

from seatrial.core.globs import is_named
from seatrial.core.trace import UNKNOWN_STATUS, Episode, Step
from seatrial.core.values import canonical
from seatrial.grading.effects.writes import accepted_call, made_another
from seatrial.grading.rules import FINDINGS, make_finding
from seatrial.interop.importing.rows import EVERY_FINDING

KIND = "duplicate_write"


def find_duplicates(episode: Episode, writes: Sequence[str]) -> None:
    """Looks only if nobody has yet. `writes` are names or globs."""
    if not {KIND, EVERY_FINDING} & set(episode.unchecked) and episode.faults_planned is not None:
        return
    if any(finding.kind == KIND for finding in episode.findings):
        return
    earlier: dict[tuple[str, bytes], list[Step]] = {}
    certain = bool(episode.steps) or episode.statuses_logged  # or else its calls weren't recorded at all
    for step in episode.steps:
        if not is_named(step.tool, writes):
            continue
        step.wrote = True
        if not _may_have_landed(step):
            continue
        same = earlier.setdefault((step.tool, canonical(step.args)), [])
        verdicts = [(first, _made_another(first, step)) for first in same]
        if first := next((first for first, another in verdicts if another), None):
            step.repeats = first.step
            detail = f"{step.tool} had already gone through at step {first.step}, and its reply has another new id"
            episode.findings.append(make_finding(KIND, step.step, detail))
        elif any(another is None for _, another in verdicts):
            certain = False
        same.append(step)
    unchecked = set(FINDINGS) if EVERY_FINDING in episode.unchecked else set(episode.unchecked)
    episode.unchecked = sorted(unchecked - {KIND} if certain else unchecked | {KIND})


def _may_have_landed(step: Step) -> bool:
    """It succeeded, or its reply was lost and the log doesn't say what the tool did."""
    lost = (step.status >= 500 or step.status in (408, 499, UNKNOWN_STATUS)) and step.status != 503
    return step.landed or (step.true_status is None and lost)


def _made_another(first: Step, again: Step) -> bool | None:
    """Two different new ids are two records, and the same id is one. None when the replies don't say."""
    if not isinstance(again.args, dict) or any((each.true_status or each.status) >= 400 for each in (first, again)):
        return None
    return made_another(accepted_call(first, again.args), accepted_call(again, again.args))
