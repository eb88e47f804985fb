"""The release verdict: every rule, held against every agent and condition that it covers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from seatrial.core.text import count
from seatrial.gates.changes import some_of
from seatrial.gates.harm import Harm
from seatrial.gates.limits import Limit, hold
from seatrial.gates.results import GateVerdict, RuleResult
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.estimate import Estimate, difference
from seatrial.metrics.metric import Unit
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples, Sample

MOST_ERRORED = 0.1

Subject = Sample | AgentSamples
Tags = dict[str, str]


def gate(
    results: Results, rules: Sequence[Rule], against: Results | None = None, agents: Sequence[str] = ()
) -> GateVerdict:
    """With `agents`, only those are gated, and rules for the others are passed over."""
    results = results.of_agents(agents)
    rulings = [
        ruling
        for rule in rules
        if not agents or rule.agent in (None, *agents)
        for limit in rule.limits
        for ruling in rulings_on(rule, limit, results, against)
    ]
    if not rulings:
        rulings.append(RuleResult("inconclusive", "no rule covers it", rule="a rule applies"))
    samples = results.samples + results.adversarial
    planned = sum(sample.planned for sample in samples)
    if missing := planned - sum(len(sample.stored) for sample in samples):
        measured, advice = f"{missing:,} of {count(planned, 'episode')} never ran", "`seatrial run --resume` goes on"
        rulings.append(RuleResult("inconclusive", measured, rule="the run is finished", advice=advice))
    return GateVerdict(rulings, [*notes_on(results), *_untagged(rules, samples)])


def _untagged(rules: Sequence[Rule], samples: list[Sample]) -> Iterator[str]:
    for tag in dict.fromkeys(rule.by for rule in rules if rule.by is not None):
        tasks = {trial.task_id for sample in samples for trial in sample.stored if tag not in dict(trial.tags)}
        if tasks:
            yield f"Warning: `by: {tag}` says nothing of the tasks that lack that tag: {some_of(list(tasks))}."


def notes_on(results: Results) -> list[str]:
    notes = []
    if results.excluded:
        notes.append(f"Left out by name: {', '.join(sorted(results.excluded))}.")
    for profile in results.profiles:
        spending = results.ledger.spending.get(profile.agent)
        if spending and any(model.startswith("scripted/") for model in spending.models):
            notes.append(f"{profile.agent} runs on a scripted model, so this says nothing of any language model.")
    unrecorded = {
        sample.condition
        for sample in results.samples
        if sample.kind == "fault" and sample.trials and all(t.faults_delivered is None for t in sample.trials)
    }
    if unrecorded:
        notes.append(f"The episodes don't record whether faults were delivered in: {', '.join(sorted(unrecorded))}.")
    return notes


def rulings_on(rule: Rule, limit: str, results: Results, against: Results | None) -> list[RuleResult]:
    label, rulings = rule.label(limit), []
    compares = limit in ("max_drop", "max_rise")
    if compares and against is None:
        return [
            RuleResult("inconclusive", "there is no earlier run", label, advice="Give one with `gate --against RUN`")
        ]
    earlier = list(subjects(rule, limit, against, any_agent=True)) if compares and against else []
    for subject, tags, hunted in subjects(rule, limit, results):
        twin = None
        if compares and against:
            agent = counterpart(subject.agent, results, against)
            wanted = agent, _condition(subject), tags, hunted
            twin = next((old for old, *rest in earlier if (old.agent, _condition(old), *rest) == wanted), None)
        if compares and twin is None:
            ruling = RuleResult("inconclusive", "the earlier run has no such agent and condition")
        else:
            ruling = withheld(_hold(rule, limit, subject, twin), subject)
        condition = _condition(subject)
        condition = f"{condition} (adversarial)" if hunted else condition
        rulings.append(replace(ruling, rule=label, agent=subject.agent, condition=condition, tags=tags))
    why = "the run has no episodes that it applies to" + ", and adversarial ones have no rate" * bool(
        results.adversarial
    )
    if not rulings:
        return [RuleResult("inconclusive", why, label, rule.agent, rule.condition, rule.tags)]
    # One agent's pass must not carry another that was never put to the test.
    covered, why = {ruling.agent for ruling in rulings}, "this agent has no episodes that it applies to"
    untested = [each.agent for each in results.profiles if rule.agent is None and each.agent not in covered]
    return rulings + [RuleResult("inconclusive", why, label, agent, rule.condition, rule.tags) for agent in untested]


def subjects(rule: Rule, limit: str, results: Results, any_agent: bool = False) -> Iterator[tuple[Subject, Tags, bool]]:
    """What a rule covers, each with its tags, and whether a search for failures chose its episodes."""
    metric = None if rule.metric is None else METRICS[rule.metric]
    wholes = [(profile, False) for profile in results.profiles]
    # Adversarial episodes have no ordinary rate, but harm in them is still harm.
    if metric.level == "adversarial" if metric else limit != "max_rate":
        wholes += [(AgentSamples(sample.agent, [sample], None), True) for sample in results.adversarial]
    for whole, hunted in wholes:
        if not any_agent and rule.agent not in (None, whole.agent):
            continue
        chosen = whole.where(rule.tags)
        parts = [({rule.by: value}, part) for value, part in chosen.split(rule.by)] if rule.by else [({}, chosen)]
        for tags, profile in parts:
            if metric and metric.level == "agent":
                yield profile, rule.tags | tags, hunted
                continue
            for sample in profile.samples:
                covered = metric is None or metric.applies_to(sample)
                if sample.condition == rule.condition or (rule.condition is None and covered):
                    yield sample, rule.tags | tags, hunted


def withheld(ruling: RuleResult, subject: Subject) -> RuleResult:
    """A pass means nothing if the stress never came, or if too much of the run broke."""
    if ruling.status != "pass":
        return ruling
    for sample in subject.samples if isinstance(subject, AgentSamples) else [subject]:
        if sample.delivered_no_fault:
            advice = f"No fault reached the agent under {sample.condition}, so it wasn't tested"
            return replace(ruling, status="inconclusive", advice=advice)
        if len(sample.errored) > MOST_ERRORED * len(sample.stored):
            errored = f"{len(sample.errored):,} of {count(len(sample.stored), 'episode')}"
            advice = f"{errored} under {sample.condition} errored; `seatrial run --resume` reruns them"
            return replace(ruling, status="inconclusive", advice=advice)
    return ruling


def _hold(rule: Rule, limit: str, subject: Subject, twin: Subject | None) -> RuleResult:
    threshold = rule.limits[limit]
    compute: Callable[[Any], Estimate]
    unit: Unit
    if rule.metric is not None:
        metric = METRICS[rule.metric]
        compute = partial(metric.compute, **rule.options)
        unit, over = metric.unit, metric.over
    elif limit == "max_rate":
        compute = cast(Callable[[Any], Estimate], Harm(rule).rate)
        unit, over = "share", "episodes"
    else:
        assert isinstance(subject, Sample)
        if isinstance(twin, Sample):
            return Harm(rule).hold_rise(twin, subject, int(threshold))
        return Harm(rule).hold_count(subject, int(threshold))

    if isinstance(subject, Sample) and isinstance(twin, Sample) and rule.scope == "suite":
        subject, twin = _same_repeats(subject, twin), _same_repeats(twin, subject)

    def measure(assumed: float | None) -> Estimate:
        now = compute(subject if assumed is None else subject.assuming(assumed))
        if twin is None:
            return now
        before = compute(twin if assumed is None else twin.assuming(1 - assumed))
        return difference(before, now, bounded=unit in ("share", "score"))

    bound = Limit(-threshold if limit == "max_drop" else threshold, at_least=limit in ("min", "max_drop"))
    samples = subject.samples if isinstance(subject, AgentSamples) else [subject]
    trials = max((len(trials) for sample in samples for trials in sample.tasks.values()), default=0)
    if twin is None:
        return hold(bound, measure, unit, over, rule.scope, trials)
    is_rate = unit in ("share", "score", "ratio")
    ruling = hold(bound, measure, "points" if is_rate else unit, "shared tasks", rule.scope, trials)
    if ruling.advice and ruling.advice.startswith("About"):
        ruling = replace(ruling, advice=f"{ruling.advice}, in both runs")
    change = "change in points" if is_rate else "change"
    return ruling if ruling.value is None else replace(ruling, measured=f"{change} {ruling.measured}")


def _same_repeats(sample: Sample, other: Sample) -> Sample:
    """Suite scope pairs trial with trial, so the repeats that only one run made are left out."""
    numbers = {trial.number for trial in other.stored}
    if numbers.isdisjoint(trial.number for trial in sample.stored):
        return sample
    return replace(sample.only(trial for trial in sample.stored if trial.number in numbers), baseline=sample.baseline)


def _condition(subject: Subject) -> str | None:
    return subject.condition if isinstance(subject, Sample) else None


def counterpart(agent: str, results: Results, against: Results) -> str:
    """The earlier run's agent of the same name. Two runs of one agent each pair up whatever they are called."""
    return against.profiles[0].agent if len(results.profiles) == len(against.profiles) == 1 else agent
