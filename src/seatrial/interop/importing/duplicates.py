"""Duplicate writes in a log, whose state can't be seen: two equal, successful calls of a declared write."""

from collections.abc import Sequence

from seatrial.core.globs import is_named
from seatrial.core.trace import Episode, Step
from seatrial.core.values import canonical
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
    certain = True
    for step in episode.steps:
        if not is_named(step.tool, writes):
            continue
        step.wrote = True
        same = earlier.setdefault((step.tool, canonical(step.args)), [])
        if not (step.landed or _may_have_landed(step)):
            continue
        first = next((each for each in same if each.landed), None)
        if first is not None and step.landed and step.args is not None:
            step.repeats = first.step
            episode.findings.append(
                make_finding(KIND, step.step, f"{step.tool} had already gone through at step {first.step}")
            )
        elif same:
            certain = False
        same.append(step)
    unchecked = set(FINDINGS) if EVERY_FINDING in episode.unchecked else set(episode.unchecked)
    episode.unchecked = sorted(unchecked - {KIND} if certain else unchecked | {KIND})


def _may_have_landed(step: Step) -> bool:
    """Its reply was lost, and the log doesn't say what the tool did."""
    return step.true_status is None and (step.status >= 500 or step.status in (408, 499)) and step.status != 503
