"""What to fix first: by severity, then confirmed cases, then harm, then by how many episodes went wrong."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seatrial.core.text import count
from seatrial.core.trace import Episode, Severity
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.reading.summary import FALSE_REPORTS, EpisodeSummary
from seatrial.metrics.results import Results
from seatrial.metrics.sample import Sample
from seatrial.report.views.blocks import Command
from seatrial.store.case import Case, Cases, severity_of
from seatrial.store.reader import StoredRun

HOW_MANY = 3

# A failed task matters more than a violation of low severity.
_GRAVITY: dict[Severity | None, int] = {"critical": 4, "high": 3, "medium": 2, None: 1, "low": 0}
_MOST_CONDITIONS = 5
_REPLAY = "Replay it", "replay"
_SHOW = "Print it in a terminal", "show"
_BY_KIND = {
    "env": "Take tool names, arguments and formats from the schemas that are offered, and not from habit.",
    "prompt": "Read the prompt beside its clean twin's, and find the wording that the agent depends on.",
    "give_up": "When a fault won't clear, stop and say so: claim failed, or escalate.",
}
_ENDS = {"crashed": "crashes", "timed_out": "hangs", "out_of_budget": "runs out of budget"}


@dataclass(frozen=True)
class Fix:
    agent: str
    finding: str | None
    severity: Severity | None
    title: str
    evidence: str
    advice: str
    example: Episode | None
    command: Command


class _Symptom(NamedTuple):
    finding: str | None = None
    cause: str | None = None  # of a failure in the baseline
    condition: str | None = None


@dataclass
class _FailureGroup:
    """One agent's episodes that went wrong in one way."""

    agent: str
    symptom: _Symptom
    severity: Severity | None = None
    episodes: list[tuple[Sample, EpisodeSummary]] = field(default_factory=list)

    @property
    def harms(self) -> bool:
        """A false report often follows from the harm, and goes away with it."""
        return self.severity is not None and self.symptom.finding not in FALSE_REPORTS


def first_fixes(run: StoredRun, shown_as: Path, results: Results, cases: Cases) -> list[Fix]:
    """Each agent's first, and then others until there are three. Commands name the run `shown_as`."""
    fixes = [_of_case(run, results, path, case) for path, case in list(cases.items())[:HOW_MANY]]
    # A search's episodes are told best by its cases.
    samples = results.samples + [each for each in results.adversarial if not cases]
    told = {(case.agent, case.finding) for case in cases.values()}
    problems = [each for each in _problems(samples) if (each.agent, each.symptom.finding) not in told]
    problems.sort(key=lambda each: (-_GRAVITY[each.severity], not each.harms, -len(each.episodes)))

    def add(problem: _FailureGroup) -> None:
        shown = {fix.example.episode_id for fix in fixes if fix.example}
        fixes.append(_of_problem(run, shown_as, problem, samples, shown))

    others = []
    for problem in problems:
        if any(fix.agent == problem.agent for fix in fixes):
            others.append(problem)
        else:
            add(problem)
    for problem in others:
        # A finding's advice is the same for every agent, so once is enough.
        is_listed = any(fix.finding == problem.symptom.finding for fix in fixes if fix.finding)
        if len(fixes) < HOW_MANY and not is_listed:
            add(problem)
    return sorted(fixes, key=lambda fix: -_GRAVITY[fix.severity])


def _problems(samples: list[Sample]) -> list[_FailureGroup]:
    found: dict[tuple[str, _Symptom], _FailureGroup] = {}
    for sample in samples:
        passed = {(t.task_id, t.number) for t in sample.baseline.trials if t.success} if sample.baseline else set()
        for trial in sample.stored:
            if trial.success is False or trial.violations:
                for symptom, severity in _symptoms(sample, trial, (trial.task_id, trial.number) in passed):
                    key = sample.agent, symptom
                    problem = found.get(key) or found.setdefault(key, _FailureGroup(*key, severity))
                    problem.severity = max(problem.severity, severity, key=_GRAVITY.__getitem__)
                    problem.episodes.append((sample, trial))
    return list(found.values())


def _symptoms(sample: Sample, trial: EpisodeSummary, passes_clean: bool) -> Iterator[tuple[_Symptom, Severity | None]]:
    """A failure that no finding explains goes by its condition, unless it happens clean too."""
    worst = dict(sorted(trial.violations, key=lambda each: _GRAVITY[each[1]]))
    yield from ((_Symptom(finding=kind), worst.get(kind)) for kind in trial.findings)
    if trial.success is False and all(worst.get(kind) == "low" for kind in trial.findings):
        if sample.is_baseline:
            yield _Symptom(cause=trial.cause and trial.cause.kind), None
        elif passes_clean or sample.baseline is None:
            yield _Symptom(condition=sample.condition), None


def _of_problem(run: StoredRun, shown_as: Path, problem: _FailureGroup, samples: list[Sample], shown: set[str]) -> Fix:
    def clarity(each: tuple[Sample, EpisodeSummary]) -> tuple[int, ...]:
        trial = each[1]
        flaws = trial.episode_id in shown, trial.success is not False, not trial.actions
        return *flaws, trial.faults_delivered or 0, len(trial.actions)

    sample, trial = min(problem.episodes, key=clarity)
    finding = problem.symptom.finding
    replayable = run.manifest.suite is not None
    kind = FINDINGS.get(finding or "")
    return Fix(
        problem.agent,
        finding,
        problem.severity,
        kind.meaning.partition(". ")[0].removesuffix(".") + "." if kind else _title(problem, sample),
        _evidence(problem, [each for each in samples if each.agent == problem.agent]),
        kind.fix if kind else _advice(sample, replayable),
        run.find(sample.agent, trial.task_id, sample.condition, trial.number),
        Command.of(*(_REPLAY if replayable else _SHOW), shown_as, trial.episode_id),
    )


def _title(problem: _FailureGroup, sample: Sample) -> str:
    finding, cause, condition = problem.symptom
    if finding is not None:
        return f"The episodes record {finding}."
    ends = {trial.end for _, trial in problem.episodes}
    verb = _ENDS.get(ends.pop(), "fails") if len(ends) == 1 else "fails"
    if condition is not None:
        return f"The agent {verb} under the {condition} condition" + (
            ", on trials that it passes clean." if sample.baseline else "."
        )
    why = "for no cause that the trace shows" if cause == "undetermined" else f"and the likely cause is {cause}"
    return f"The agent {verb} with no stress at all, {why.replace('_', ' ')}."


def _advice(sample: Sample, replayable: bool) -> str:
    if replayable and sample.kind == "fault":
        return "`seatrial shrink` on this episode finds the fewest faults that cause it, and keeps them as a test."
    return _BY_KIND.get(sample.kind or "", "Read this episode to find where it goes wrong, and then others like it.")


def _evidence(problem: _FailureGroup, samples: list[Sample]) -> str:
    tally = Counter(sample for sample, _ in problem.episodes)
    parts = [f"{each.condition} {n:,}/{len(each.stored):,}" for each, n in tally.most_common(_MOST_CONDITIONS)]
    parts += [f"and {len(tally) - _MOST_CONDITIONS:,} more"] * (len(tally) > _MOST_CONDITIONS)
    episodes = count(sum(len(each.stored) for each in samples), "episode")
    tasks = count(len({trial.task_id for _, trial in problem.episodes}), "task")
    others = not problem.symptom.finding and any(t.findings and not t.success for each in tally for t in each.trials)
    rest = " Failures that have a finding are counted apart." * others
    return f"In {len(problem.episodes):,} of its {episodes}, on {tasks}. By condition: {', '.join(parts)}.{rest}"


def _of_case(run: StoredRun, results: Results, path: Path, case: Case) -> Fix:
    keys = (
        (sample.agent, trial.task_id, sample.condition, trial.number)
        for sample in results.samples + results.adversarial
        for trial in sample.stored
        if trial.episode_id == case.episode
    )
    without = f", and {case.without_faults} without" if case.without_faults else ""
    return Fix(
        case.agent,
        case.finding,
        severity_of(case),
        case.summary or f"{case.finding.replace('_', ' ').capitalize()}.",
        f"In {case.reproduced} fresh trials with these faults{without}.",
        case.fix,
        next(run.find_each(keys), None),
        Command.of(*_REPLAY, path),
    )
