"""The traffic light as a release verdict."""

from collections.abc import Sequence

from seatrial.batteries.readiness.assessment.assess import assess, settings_of
from seatrial.batteries.readiness.assessment.lights import Light, Measure, ReadinessResult
from seatrial.core.errors import InputError
from seatrial.gates.gate import notes_on
from seatrial.gates.results import GateVerdict, RuleResult, Status
from seatrial.metrics.results import Results
from seatrial.store.manifest import Manifest

_STATUS: dict[Light, Status] = {"green": "pass", "red": "fail", "amber": "inconclusive", "grey": "inconclusive"}


def readiness_gate(
    results: Results, manifest: Manifest, against: Results | None, agents: Sequence[str], flags: Sequence[str]
) -> GateVerdict:
    """Green passes and red fails. Amber is inconclusive, and so is a test that couldn't be done."""
    assessed = assess(results, settings_of(manifest, flags), against)
    if not assessed:
        raise InputError("the readiness preset needs a run of a suite with `battery: readiness`")
    rulings = []
    notes = notes_on(results.of_agents(agents))
    for agent, outcome in ((a, each) for a, tests in assessed.items() if not agents or a in agents for each in tests):
        if outcome.waived:
            notes.append(f"{outcome.title}: waived by the suite's `readiness.tests`.")
        elif outcome.cannot_pass:
            rulings.append(
                RuleResult("inconclusive", outcome.cannot_pass, f"{outcome.title}: it could be tested", agent)
            )
        for measure in (each for each in outcome.measures if not each.void or each.light == "red"):
            if measure.light == "grey" and not measure.needed:
                notes.append(f"Not measured for {agent}: {measure.title}, since {measure.reason}.")
            elif measure.light != "green" or not outcome.cannot_pass:
                rulings.append(_ruling(agent, outcome, measure))
    return GateVerdict(rulings, list(dict.fromkeys(notes)))


def _ruling(agent: str, outcome: ReadinessResult, measure: Measure) -> RuleResult:
    figure = measure.figure
    reason = measure.reason
    return RuleResult(
        _STATUS[measure.light],
        measure.measured or "undefined",
        f"{outcome.title}: {measure.title} {'>=' if measure.at_least else '<='} {measure.shown(measure.flag)}",
        agent,
        value=figure.value,
        interval=figure.interval,
        scope=figure.interval and "suite",
        advice=reason and reason[0].upper() + reason[1:],
        episode_id=None if measure.light == "green" else figure.example,
    )
