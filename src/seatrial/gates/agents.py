"""Each agent's own verdict. Every headline of a report comes from here, so that none can disagree with the gate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from seatrial.gates.hunts import hunt_verdict
from seatrial.gates.presets import PRESETS, PresetGate
from seatrial.gates.release import Rules, gate_run, own_rules
from seatrial.gates.results import GateVerdict, RuleResult, Status
from seatrial.gates.stored import kept_verdicts, read_results
from seatrial.metrics.coverage import Untested
from seatrial.metrics.results import Results
from seatrial.store.reader import StoredRun

# The caller's rules; the verdict that `gate` kept; a hunt's cases; the suite's or battery's gate; or each preset.
Source = Literal["given", "stored", "hunt", "suite", "presets"]

_VERBS: dict[Status, str] = {"pass": "passes", "fail": "fails", "inconclusive": "is undecided on"}
_LEAST = "the least strict of the four"
_LEAST_FOR_A_WRITER = "which an agent that writes needs"


@dataclass(frozen=True)
class AgentVerdict:
    agent: str
    status: Status
    source: Source
    gate: str  # what `status` is the verdict of, in words
    headline: str  # it follows the agent's name
    blockers: list[RuleResult]  # the rules that don't pass, failures first; under `presets`, those of `next_preset`
    passed: list[RuleResult]
    untested: list[Untested]
    outcomes: dict[str, int]
    notes: list[str]
    preset: str | None = None  # under `presets`: the highest that it passes
    next_preset: str | None = None
    next_status: Status | None = None


def agent_verdicts(
    run: StoredRun, rules: Rules = None, results: Results | None = None, gates: Mapping[str, PresetGate] | None = None
) -> list[AgentVerdict]:
    """The arguments are those of `gate_run`. With no `rules`, each agent gets the first `Source` that it has."""
    results = results or read_results(run)
    if rules is not None:
        given = gate_run(run, rules, results=results, gates=gates)
        return [_under(given, agent, "given", results) for agent in results.agents]
    kept = {} if results.excluded else kept_verdicts(run)
    own = None if kept.keys() >= set(results.agents) else _suites_verdict(run, results, gates or {})
    hunted = hunt_verdict(run, results)
    verdicts = []
    for agent in results.agents:
        if agent in kept:
            verdicts.append(_under(kept[agent], agent, "stored", results))
        elif hunted is not None:
            verdicts.append(_under(hunted, agent, "hunt", results))
        elif own is not None and any(ruling.agent in (None, agent) for ruling in own.rulings):
            verdicts.append(_under(own, agent, "suite", results))
        else:
            verdicts.append(_highest_preset(run, agent, results))
    return verdicts


def _suites_verdict(run: StoredRun, results: Results, gates: Mapping[str, PresetGate]) -> GateVerdict | None:
    if run.manifest.trials is None:  # a suite's gate speaks of its whole plan, so not of a hunt
        return None
    if own_rules(run):
        return gate_run(run, results=results)
    battery = (run.manifest.suite or {}).get("battery")
    if battery in gates and "conditions" not in run.manifest.narrowed:
        return gate_run(run, battery, results=results, gates=gates)
    return None


def _under(whole: GateVerdict, agent: str, source: Source, results: Results) -> AgentVerdict:
    verdict = whole.of_agent(agent)
    blockers = [ruling for ruling in verdict.rulings if ruling.status != "pass"]
    return AgentVerdict(
        agent,
        verdict.status,
        source,
        verdict.gate,
        f"{_VERBS[verdict.status]} {verdict.gate}",
        sorted(blockers, key=lambda ruling: ruling.status != "fail"),
        [ruling for ruling in verdict.rulings if ruling.status == "pass"],
        results.untested(agent),
        results.outcomes(agent),
        verdict.notes,
    )


def _highest_preset(run: StoredRun, agent: str, results: Results) -> AgentVerdict:
    """It climbs until one doesn't pass. The lowest is no pass for an agent that writes."""
    coverage = results.ledger.coverage.get(agent)
    writes = coverage is not None and coverage.writes
    lowest, *higher = PRESETS

    def held_to(name: str) -> AgentVerdict:
        return _under(gate_run(run, name, results=results, agents=[agent]), agent, "presets", results)

    passed = replace(held_to(lowest), preset=lowest)
    if passed.status != "pass":
        name = higher[0] if writes else lowest
        needed = held_to(name) if writes else passed
        if needed.status not in ("fail", passed.status):  # a stricter preset must never give a kinder verdict
            name = lowest
            needed = passed
        headline = f"{needed.headline}, {_LEAST if name == lowest else _LEAST_FOR_A_WRITER}"
        return replace(needed, headline=headline, preset=None, next_preset=name, next_status=needed.status)
    for name in higher:
        verdict = held_to(name)
        if verdict.status == "pass":
            passed = replace(verdict, preset=name)
            continue
        if writes and passed.preset == lowest:
            headline = f"{verdict.headline}, {_LEAST_FOR_A_WRITER}. It passes only {lowest}"
            stands = replace(verdict, headline=headline, preset=lowest)
        else:
            stands = replace(passed, headline=f"{passed.headline}, and {verdict.headline}", blockers=verdict.blockers)
        return replace(stands, next_preset=name, next_status=verdict.status)
    return passed
