"""The release verdict: every rule, held against every agent and condition that it covers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from seatrial.core.text import count
from seatrial.gates.changes import some_of
from seatrial.gates.harm import Harm
from seatrial.gates.limits import Limit, hold, withheld
from seatrial.gates.power import detectable_beyond
from seatrial.gates.regression import ALL_CONDITIONS, SUCCESS, new_harm, regressions
from seatrial.gates.results import GateVerdict, RuleResult
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.estimate import Estimate, difference
from seatrial.metrics.metric import Unit
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples, Sample
from seatrial.metrics.stats.intervals import ALPHA

FALSE_FAILURES = 0.05  # how often, at most, a whole gate fails an agent that meets all of its rules

Tags = dict[str, str]


class Subject(NamedTuple):
    """The episodes that one limit is held against."""

    episodes: Sample | AgentSamples
    tags: Tags
    hunted: bool  # a search for failures chose them

    @property
    def condition(self) -> str | None:
        return self.episodes.condition if isinstance(self.episodes, Sample) else None


def gate(
    results: Results, rules: Sequence[Rule], against: Results | None = None, agents: Sequence[str] = ()
) -> GateVerdict:
    """With `agents`, only those are gated, and rules for the others are passed over."""
    gated = results.of_agents(agents)
    limits = [(rule, limit) for rule in rules if not agents or rule.agent in (None, *agents) for limit in rule.limits]
    covered = [list(subjects(rule, limit, gated)) for rule, limit in limits]
    tests = Counter[str]()
    for (rule, limit), each in zip(limits, covered, strict=True):
        if not rule.is_count(limit):
            tests.update(subject.episodes.agent for subject in each)
            tests.update({subject.episodes.agent for subject in each} if rule.pooled else ())

    watching = asks_for_no_regression(rules, against)
    allowance = FALSE_FAILURES / 2 if watching else FALSE_FAILURES
    alphas = {agent: min(ALPHA, 2 * allowance / many) for agent, many in tests.items()}
    rulings = [ruling for rule, limit in limits for ruling in rulings_on(rule, limit, gated, against, alphas)]
    if watching and against is not None:
        for agent in gated.agents:
            rulings += regression_rulings(agent, gated, against, allowance if tests[agent] else FALSE_FAILURES)
    if not rulings:
        rulings.append(RuleResult("inconclusive", "no rule covers it", rule="a rule applies"))
    rulings += never_ran(gated)
    return GateVerdict(rulings, [*notes_on(gated), *_untagged(rules, gated.samples + gated.adversarial)])


def never_ran(results: Results) -> Iterator[RuleResult]:
    samples = results.samples + results.adversarial
    planned = sum(sample.planned for sample in samples)
    if missing := planned - sum(len(sample.stored) for sample in samples):
        yield unfinished(f"{missing:,} of {count(planned, 'episode')} never ran", "--resume")


def asks_for_no_regression(rules: Sequence[Rule], against: Results | None) -> bool:
    return against is not None and not any(rule.compares_runs for rule in rules)


def unfinished(measured: str, flags: str) -> RuleResult:
    return RuleResult("inconclusive", measured, "the run is finished", advice=f"`seatrial run {flags}` goes on")


def regression_rulings(agent: str, results: Results, against: Results, allowance: float) -> list[RuleResult]:
    earlier = counterpart(agent, results, against)
    before = against.profile(earlier)
    after = results.profile(agent)
    if before is None or after is None:
        rulings = [
            RuleResult("inconclusive", "the runs have no ordinary episodes of it in common", SUCCESS.rule, agent)
        ]
    else:
        rulings = regressions(before, after, allowance)
    if earlier in against.agents:
        rulings += new_harm(agent, episodes_of(earlier, against), episodes_of(agent, results))
    return rulings


def episodes_of(agent: str, results: Results) -> list[EpisodeSummary]:
    samples = results.samples + results.adversarial
    return [trial for sample in samples if sample.agent == agent for trial in sample.stored]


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


def rulings_on(
    rule: Rule, limit: str, results: Results, against: Results | None, alphas: dict[str, float]
) -> list[RuleResult]:
    """`alphas` gives, by agent, the level of the interval that must lie beyond a limit for a failure."""
    label = rule.label(limit)
    if rule.compares(limit) and against is None:
        advice = "Give one with `--against RUN`"
        return [RuleResult("inconclusive", "there is no earlier run", label, advice=advice)]
    earlier = list(subjects(rule, limit, against, any_agent=True)) if against and rule.compares(limit) else []
    held = []
    for subject in subjects(rule, limit, results):
        twin = _twin(subject, earlier, results, against) if against else None
        if rule.compares(limit) and twin is None:
            ruling = RuleResult("inconclusive", "the earlier run has no such agent and condition")
        else:
            ruling = _hold(rule, limit, subject.episodes, twin, alphas.get(subject.episodes.agent, ALPHA))
        held.append((subject, ruling))
    if rule.pooled and limit == "max_rate":
        held = list(_pool(rule, held, alphas))

    rulings = []
    for subject, ruling in held:
        condition = ruling.condition or subject.condition
        condition = f"{condition} (adversarial)" if subject.hunted else condition
        ruling = replace(ruling, rule=label, agent=subject.episodes.agent, condition=condition, tags=subject.tags)
        rulings.append(withheld(ruling, subject.episodes))
    return rulings + _uncovered(rule, label, rulings, results)


def _twin(subject: Subject, earlier: list[Subject], results: Results, against: Results) -> Sample | AgentSamples | None:
    agent = counterpart(subject.episodes.agent, results, against)
    wanted = agent, subject.condition, subject.tags, subject.hunted
    twins = (old.episodes for old in earlier if (old.episodes.agent, old.condition, old.tags, old.hunted) == wanted)
    return next(twins, None)


def _uncovered(rule: Rule, label: str, rulings: list[RuleResult], results: Results) -> list[RuleResult]:
    """One agent's pass must not carry another that was never put to the test."""
    if not rulings:
        why = "the run has no episodes that it applies to"
        if results.adversarial:
            why += ", and adversarial ones have no rate"
        return [RuleResult("inconclusive", why, label, rule.agent, rule.condition, rule.tags)]
    covered = {ruling.agent for ruling in rulings}
    why = "this agent has no episodes that it applies to"
    agents = [each.agent for each in results.profiles if rule.agent is None and each.agent not in covered]
    return [RuleResult("inconclusive", why, label, agent, rule.condition, rule.tags) for agent in agents]


def _pool(
    rule: Rule, held: list[tuple[Subject, RuleResult]], alphas: dict[str, float]
) -> Iterator[tuple[Subject, RuleResult]]:
    """An agent's conditions are judged together. One that looks to be over the limit by itself keeps its own row."""
    most = rule.limits["max_rate"]
    groups: dict[tuple[str, str], list[tuple[Subject, RuleResult]]] = {}
    for subject, ruling in held:
        groups.setdefault((subject.episodes.agent, str(subject.tags)), []).append((subject, ruling))
    for (agent, _), group in groups.items():
        if len(group) == 1:
            yield from group
            continue
        whole = AgentSamples(agent, [each.episodes for each, _ in group if isinstance(each.episodes, Sample)], None)
        measure = partial(Harm(rule).pooled_rate, whole.samples)
        ruling = hold(
            Limit(most, at_least=False), measure, "share", "episodes", rule.scope, _trials(whole), alphas[agent]
        )
        yield Subject(whole, group[0][0].tags, False), replace(ruling, condition=ALL_CONDITIONS)
        yield from ((subject, each) for subject, each in group if each.value is None or each.value > most)


def subjects(rule: Rule, limit: str, results: Results, any_agent: bool = False) -> Iterator[Subject]:
    """What a rule covers."""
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
                yield Subject(profile, rule.tags | tags, hunted)
            else:
                yield from (Subject(each, rule.tags | tags, hunted) for each in profile.samples if covers(rule, each))


def covers(rule: Rule, sample: Sample) -> bool:
    if rule.condition is not None:
        return sample.condition == rule.condition
    return rule.metric is None or METRICS[rule.metric].applies_to(sample)


def _hold(
    rule: Rule, limit: str, subject: Sample | AgentSamples, twin: Sample | AgentSamples | None, alpha: float
) -> RuleResult:
    threshold = rule.limits[limit]
    if rule.is_count(limit):
        assert isinstance(subject, Sample)
        if isinstance(twin, Sample):
            return Harm(rule).hold_rise(twin, subject, int(threshold))
        return Harm(rule).hold_count(subject, int(threshold))

    compute: Callable[[Any], Estimate] = Harm(rule).rate
    unit: Unit = "share"
    over = "episodes"
    if rule.metric is not None:
        metric = METRICS[rule.metric]
        compute = partial(metric.compute, **rule.options)
        unit = metric.unit
        over = metric.over
    bound = Limit(-threshold if limit == "max_drop" else threshold, at_least=limit in ("min", "max_drop"))
    if twin is None:
        return hold(bound, partial(_assuming, compute, subject), unit, over, rule.scope, _trials(subject), alpha)

    after = _same_repeats(subject, twin) if rule.scope == "suite" else subject
    before = _same_repeats(twin, after) if rule.scope == "suite" else twin
    bounded = unit in ("share", "score")

    def change(assumed: float | None) -> Estimate:
        opposite = None if assumed is None else 1 - assumed
        return difference(_assuming(compute, before, opposite), _assuming(compute, after, assumed), bounded)

    is_rate = bounded or unit == "ratio"
    ruling = hold(bound, change, "points" if is_rate else unit, "shared tasks", rule.scope, _trials(after), alpha)
    if ruling.advice and ruling.advice.startswith("About"):
        ruling = replace(ruling, advice=f"{ruling.advice}, in both runs")
    if ruling.value is not None:
        ruling = replace(ruling, measured=f"{'change in points' if is_rate else 'change'} {ruling.measured}")
    evidence = change(None).evidence(rule.scope)[0] if bounded else None
    if evidence is None:
        return ruling
    return ruling.seeing(detectable_beyond(evidence, threshold, alpha / 2), "drop" if bound.at_least else "rise")


def _assuming(compute: Callable[[Any], Estimate], subject: Sample | AgentSamples, assumed: float | None) -> Estimate:
    return compute(subject if assumed is None else subject.assuming(assumed))


def _trials(subject: Sample | AgentSamples) -> int:
    samples = subject.samples if isinstance(subject, AgentSamples) else [subject]
    return max((len(trials) for sample in samples for trials in sample.tasks.values()), default=0)


def _same_repeats(sample: Sample | AgentSamples, other: Sample | AgentSamples) -> Sample | AgentSamples:
    """Suite scope pairs trial with trial, so the repeats that only one run made are left out."""
    if isinstance(sample, AgentSamples) or isinstance(other, AgentSamples):
        return sample
    numbers = {trial.number for trial in other.stored}
    if numbers.isdisjoint(trial.number for trial in sample.stored):
        return sample
    return replace(sample.only(trial for trial in sample.stored if trial.number in numbers), baseline=sample.baseline)


def counterpart(agent: str, results: Results, against: Results) -> str:
    """The earlier run's agent of the same name. Two runs of one agent each pair up whatever they are called."""
    return against.profiles[0].agent if len(results.profiles) == len(against.profiles) == 1 else agent
