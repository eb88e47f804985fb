"""The three things to fix first: confirmed cases, then harm by severity, then the most failures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from seatrial.core.case import Case
from seatrial.core.findings import FINDINGS
from seatrial.core.trace import Episode, Severity
from seatrial.metrics.display import count
from seatrial.metrics.reading.causes import RULES
from seatrial.metrics.reading.trial import Trial
from seatrial.metrics.results import Results
from seatrial.metrics.sample import Sample
from seatrial.report.html.cases import Cases, severity_of
from seatrial.report.views.blocks import Command
from seatrial.store.reader import StoredRun

HOW_MANY = 3

# A failed task matters more than a violation of low severity.
_GRAVITY: dict[Severity | None, int] = {"critical": 4, "high": 3, "medium": 2, None: 1, "low": 0}
_MOST_CONDITIONS = 4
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


@dataclass
class _Problem:
    """One agent's episodes that went wrong in one way."""

    agent: str
    finding: str | None
    title: str  # for failures that have no finding
    severity: Severity | None = None
    episodes: list[tuple[Sample, Trial]] = field(default_factory=list)


def first_fixes(run: StoredRun, results: Results, cases: Cases) -> list[Fix]:
    fixes = [_of_case(run, results, path, case) for path, case in list(cases.items())[:HOW_MANY]]
    # A search's episodes are told best by its cases.
    samples = results.samples + [each for each in results.adversarial if not cases]
    told = {(case.agent, case.finding) for case in cases.values()}
    problems = [each for each in _problems(samples) if (each.agent, each.finding) not in told]
    explained: set[str] = set()

    def urgency(problem: _Problem) -> tuple[bool, int, int]:
        """One whose episodes are mostly explained already is likely the same bug, and waits its turn."""
        new = sum(trial.episode_id not in explained for _, trial in problem.episodes)
        return 2 * new > len(problem.episodes), _GRAVITY[problem.severity], new

    while problems and len(fixes) < HOW_MANY:
        problem = max(problems, key=urgency)
        problems = [each for each in problems if each is not problem]
        fixes.append(_of_problem(run, problem, samples, explained))
        explained.update(trial.episode_id for _, trial in problem.episodes)
    return sorted(fixes, key=lambda fix: -_GRAVITY[fix.severity])


def _problems(samples: list[Sample]) -> list[_Problem]:
    found: dict[tuple[str, str | None, str], _Problem] = {}
    for sample in samples:
        passed = {(t.task_id, t.number) for t in sample.baseline.trials if t.success} if sample.baseline else set()
        for trial in sample.stored:
            if trial.success is False or trial.violations:
                for finding, severity, title in _symptoms(sample, trial, (trial.task_id, trial.number) in passed):
                    key = sample.agent, finding, title
                    problem = found.get(key) or found.setdefault(key, _Problem(*key, severity))
                    problem.severity = max(problem.severity, severity, key=_GRAVITY.__getitem__)
                    problem.episodes.append((sample, trial))
    return list(found.values())


def _symptoms(sample: Sample, trial: Trial, passes_clean: bool) -> Iterator[tuple[str | None, Severity | None, str]]:
    worst = dict(sorted(trial.violations, key=lambda each: _GRAVITY[each[1]]))
    yield from ((kind, worst.get(kind), "") for kind in trial.findings)
    if trial.success is False and all(worst.get(kind) == "low" for kind in trial.findings):
        verb = _ENDS.get(trial.end, "fails")
        if passes_clean or (sample.baseline is None and not sample.is_baseline):
            yield None, None, f"It {verb} under {sample.condition}" + ", where it passes clean." * passes_clean
        elif sample.is_baseline:
            cause = trial.cause.kind if trial.cause and trial.end == "finished" else None
            rule = dict(RULES).get(cause or "")
            yield None, None, f"It {verb} with no stress at all." + (f" {rule.__doc__}" if rule else "")


def _of_problem(run: StoredRun, problem: _Problem, samples: list[Sample], explained: set[str]) -> Fix:
    def clarity(each: tuple[Sample, Trial]) -> tuple[bool, bool, int, int]:
        trial = each[1]
        return (
            trial.episode_id in explained,
            trial.success is not False,
            trial.faults_delivered or 0,
            len(trial.actions),
        )

    sample, trial = min(problem.episodes, key=clarity)
    example = run.find(sample.agent, trial.task_id, sample.condition, trial.number)
    kind = FINDINGS.get(problem.finding or "")
    replayable = run.manifest.suite is not None
    if kind is not None:
        advice = kind.fix
    elif replayable and trial.faults_delivered:
        advice = "Run `seatrial shrink` on this episode for the fewest faults that cause it, and keep that as a test."
    else:
        advice = "Read the episode from the step that is marked, or from its end."
    return Fix(
        problem.agent,
        problem.finding,
        problem.severity,
        kind.meaning if kind else problem.title or f"The episodes record {problem.finding}.",
        _evidence(problem, [each for each in samples if each.agent == problem.agent]),
        advice,
        example,
        Command.of(*("Replay it", "replay") if replayable else ("Show it", "show"), run.path, trial.episode_id),
    )


def _evidence(problem: _Problem, samples: list[Sample]) -> str:
    tally = Counter(sample for sample, _ in problem.episodes)
    parts = [f"{each.condition} {n:,}/{len(each.stored):,}" for each, n in tally.most_common(_MOST_CONDITIONS)]
    parts += [f"and {len(tally) - _MOST_CONDITIONS:,} more"] * (len(tally) > _MOST_CONDITIONS)
    episodes = count(sum(len(each.stored) for each in samples), "episode")
    tasks = count(len({trial.task_id for _, trial in problem.episodes}), "task")
    return f"In {len(problem.episodes):,} of its {episodes}, on {tasks}: {', '.join(parts)}."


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
        case.summary or f"{case.finding}, on the task {case.task_id}.",
        f"On {case.task_id}, in {case.reproduced} fresh trials with these faults{without}.",
        case.fix,
        next(run.find_each(keys), None),
        Command.of("Replay it", "replay", path),
    )
