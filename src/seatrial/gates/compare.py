"""Two runs, task by task: what changed, by how much, and whether it is more than luck."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seatrial.core.errors import InputError, unknown
from seatrial.core.text import count
from seatrial.gates.changes import SetupChange, changes, some_of
from seatrial.gates.gate import FALSE_FAILURES, episodes_of, never_ran, notes_on
from seatrial.gates.pairs import Rise, failed, pair_up
from seatrial.gates.regression import new_harm, regressions
from seatrial.gates.release import with_coverage
from seatrial.gates.results import GateVerdict
from seatrial.gates.stored import read_results
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.estimate import Estimate, difference, mean
from seatrial.metrics.results import Results, Selection, check_exclusions
from seatrial.metrics.sample import AgentSamples, Sample
from seatrial.metrics.stats.significance import holm, mann_whitney, sign_flip
from seatrial.store.reader import StoredRun

COMPARED = (
    "success_rate", "verifier_pass_rate", "first_pass_success", "c_out_unbiased", "behavioral_recovery",
    "tool_call_success", "step_efficiency", "s_comp", "latency_p50", "tokens_per_episode", "cost_per_episode",
)  # fmt: skip


@dataclass(frozen=True)
class Shift:
    """One metric, on the tasks that both runs have."""

    before: Estimate
    after: Estimate
    change: Estimate


@dataclass(frozen=True)
class Pairing:
    """One agent and condition in each run."""

    before: Sample
    after: Sample
    shifts: dict[str, Shift]
    failures: Rise  # episode by episode, as the gate counts them
    p_value: float  # of the change in success, task by task
    p_mann_whitney: float
    p_value_holm: float = 1.0
    p_value_suite_holm: float = 1.0

    @property
    def direction(self) -> str | None:
        """For exactly these tasks. None where the change in success may be luck."""
        if self.p_value_suite_holm > FALSE_FAILURES:
            return None
        return "worse" if self.failures.value > 0 else "better"

    def moved_tasks(self) -> list[tuple[str, tuple[int, int], tuple[int, int]]]:
        """Each task whose success changed, with its successes and trials before and after. The worst comes first."""
        changed = {task: by for task, by in self.shifts["success_rate"].change.by_task.items() if abs(by) > 1e-12}
        order = sorted(changed, key=lambda task: (round(changed[task], 12), task))
        return [(task, _tally(self.before, task), _tally(self.after, task)) for task in order]

    def findings(self) -> dict[str, tuple[int, int]]:
        old, new = (Counter(kind for t in each.stored for kind in t.findings) for each in (self.before, self.after))
        return {kind: (old[kind], new[kind]) for kind in sorted(old | new)}


@dataclass(frozen=True)
class Comparison:
    pairings: list[Pairing]
    changes: list[SetupChange]
    warnings: list[str]
    notes: list[str]
    verdicts: dict[str, GateVerdict]  # by the later run's agent, as `gate --against` gives them with no other rule


def compare(
    before: StoredRun, after: StoredRun, agents: Sequence[str] = (), selection: Selection | None = None
) -> Comparison:
    """Agents pair up by name. `agents` names the one to compare, or the first run's and then the second's."""
    old = read_results(before, selection)
    new = read_results(after, selection)
    check_exclusions(selection.exclude if selection else (), old, new)
    is_bred = _is_adversarial_suite(before) and _is_adversarial_suite(after)
    if is_bred:
        old = _as_profiles(old)
        new = _as_profiles(new)
    differences = changes(before.manifest, after.manifest)
    warnings = [f"The runs didn't sit the same test. {change}" for change in differences if change.unfair]
    pairings: list[Pairing] = []
    verdicts = {}
    for earlier, later in _agents(old, new, agents, warnings):
        pairings += _conditions(earlier, later, warnings)
        rulings = regressions(earlier, later, FALSE_FAILURES)
        rulings += new_harm(later.agent, episodes_of(earlier.agent, old), episodes_of(later.agent, new))
        gated = new.of_agents([later.agent])
        verdicts[later.agent] = with_coverage(GateVerdict([*rulings, *never_ran(gated)]), gated, is_preset=False)
    if not pairings:
        raise InputError(
            "the two runs have no scored task in common under any one condition. Run the same suite for both"
        )
    by_task = holm([pairing.p_value for pairing in pairings])
    by_episode = holm([pairing.failures.p_value_either_way() for pairing in pairings])
    pairings = [
        replace(pairing, p_value_holm=tasks, p_value_suite_holm=suite)
        for pairing, tasks, suite in zip(pairings, by_task, by_episode, strict=True)
    ]
    notes = list(dict.fromkeys(notes_on(old) + notes_on(new)))
    if is_bred:
        notes.append("The suite was chosen to make an agent fail, so these rates are adversarial, not its usual ones.")
    return Comparison(pairings, differences, list(dict.fromkeys(warnings)), notes, verdicts)


def _conditions(earlier: AgentSamples, later: AgentSamples, warnings: list[str]) -> Iterator[Pairing]:
    olds, news = ({sample.condition: sample for sample in each.samples} for each in (earlier, later))
    if unpaired := olds.keys() ^ news.keys():
        warnings.append(f"Only one run has these conditions, so they aren't compared: {some_of(list(unpaired))}")
    for condition in (name for name in news if name in olds):
        warnings += _doubts(olds[condition], news[condition])
        if olds[condition].tasks.keys() & news[condition].tasks.keys():
            yield _pair(olds[condition], news[condition])


def _is_adversarial_suite(run: StoredRun) -> bool:
    """Its episodes were fixed ahead, so two runs of it pair up. Those of a search never do."""
    return bool((run.manifest.suite or {}).get("adversarial")) and run.manifest.trials is not None


def _as_profiles(results: Results) -> Results:
    agents = dict.fromkeys(sample.agent for sample in results.adversarial)
    profiles = [
        AgentSamples.of(agent, [each for each in results.adversarial if each.agent == agent]) for agent in agents
    ]
    return replace(results, profiles=profiles, adversarial=[])


def _agents(
    old: Results, new: Results, names: Sequence[str], warnings: list[str]
) -> list[tuple[AgentSamples, AgentSamples]]:
    olds, news = ({profile.agent: profile for profile in each.profiles} for each in (old, new))
    if len(names) > 2:
        raise InputError("--agent takes one name, or two: the first run's agent and the second's")
    if names:
        for name, known, which in ((names[0], olds, "first"), (names[-1], news, "second")):
            if name not in known:
                raise InputError(f"in the {which} run: {unknown('agent', name, known)}")
        return [(olds[names[0]], news[names[-1]])]
    if len(olds) == len(news) == 1:
        return [(old.profiles[0], new.profiles[0])]
    if olds and news and olds.keys().isdisjoint(news):
        raise InputError(f"the runs share no agent. Name one of each: --agent {min(olds)} --agent {min(news)}")
    if unpaired := olds.keys() ^ news.keys():
        warnings.append(f"Only one run has these agents, so they aren't compared: {some_of(list(unpaired))}")
    return [(olds[name], news[name]) for name in news if name in olds]


def _doubts(before: Sample, after: Sample) -> Iterator[str]:
    if unpaired := before.tasks.keys() ^ after.tasks.keys():
        yield f"The tasks differ. Only shared ones are compared, not {some_of(list(unpaired))}"
    for which, sample in (("first", before), ("second", after)):
        name = f"In the {which} run, {sample.agent} under {sample.condition}"
        if lost := sample.planned - len(sample.trials):
            yield f"{name} has {count(lost, 'episode')} that errored or never ran"
        if sample.delivered_no_fault:
            yield f"{name} met no fault"


def _pair(before: Sample, after: Sample) -> Pairing:
    shared = before.tasks.keys() & after.tasks.keys()
    before, after = (each.only(t for t in each.stored if t.task_id in shared) for each in (before, after))
    shifts = {}
    for name in COMPARED:
        old = METRICS[name].of(before)
        new = METRICS[name].of(after)
        change = difference(old, new, METRICS[name].bounded)
        shifts[name] = Shift(_as_paired(old, change), _as_paired(new, change), change)
    success = shifts["success_rate"]
    second_opinion = mann_whitney(list(success.before.by_task.values()), list(success.after.by_task.values()))
    failures = Rise(pair_up(before, after), failed)
    return Pairing(before, after, shifts, failures, sign_flip(list(success.change.by_task.values())), second_opinion)


def _as_paired(estimate: Estimate, change: Estimate) -> Estimate:
    """Averaged over the same tasks as the change is, so that after minus before is that change."""
    tasks = change.by_task
    return replace(estimate, value=mean(estimate.by_task[task] for task in tasks)) if tasks else estimate


def _tally(sample: Sample, task: str) -> tuple[int, int]:
    return sum(bool(trial.success) for trial in sample.tasks[task]), len(sample.tasks[task])
