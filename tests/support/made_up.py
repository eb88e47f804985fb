"""Episodes and runs made up, for tests of numbers."""

from seatrial.core.trace import Episode, Step, TaskFacts, episode_id
from seatrial.gates.gate import gate
from seatrial.gates.rules import Rule
from seatrial.grading.grade import outcome_of
from seatrial.grading.rules import make_finding
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.results import Collector, PlannedEpisodes, Selection
from seatrial.report.load import report_of
from seatrial.store.manifest import Manifest
from seatrial.store.reader import StoredRun
from seatrial.store.writer import write_run

OUTCOMES = {"1": True, "0": False, "e": None}


def episode(task="t", trial=0, success=True, condition="baseline", agent="a", harm=(), facts=None, **fields):
    stressed = condition != "baseline"
    defaults = {
        "condition_kind": "fault" if stressed else "baseline",
        "faults_planned": int(stressed),
        "faults_delivered": int(stressed),
        "end": "errored" if success is None else "finished",
        "task": None if facts is None else TaskFacts(**facts),
        "findings": [make_finding(kind) for kind in harm],
    }
    names = {"agent": agent, "task_id": task, "condition": condition, "trial": trial}
    made = Episode(episode_id=episode_id(agent, task, condition, trial), success=success, **names, **defaults | fields)
    made.outcome = outcome_of(made)
    return made


def episodes(outcomes, condition="baseline", **fields):
    """One word for each task, and in it one letter for each trial: 1 passed, 0 failed, e errored."""
    return [
        episode(f"t{task}", trial, OUTCOMES[letter], condition, **fields)
        for task, word in enumerate(outcomes.split())
        for trial, letter in enumerate(word)
    ]


def steps(*calls):
    """Each is a tool's name, or a name and the step's other fields."""
    pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
    return [Step(number, tool, **{"args": {}} | fields) for number, (tool, fields) in enumerate(pairs, 1)]


TIMEOUT = {"fault": "timeout", "status": 504, "spoiled": True, "executed": False}
LOST_REPLY = TIMEOUT | {"executed": True, "true_status": 200, "wrote": True}
REFUSED = {"status": 400, "true_status": 400}


def collect(rows, plan=None, selection=None):
    collector = Collector(selection)
    for row in rows:
        collector.add(row)
    return collector.results(plan or PlannedEpisodes())


def report(rows, **selection):
    return report_of(collect(rows, selection=Selection(**selection)))


def entry(rows, condition=None):
    return next(each for each in report(rows)["results"] if condition in (None, each["condition"]))


def value(name, *rows, **options):
    return METRICS[name].of(collect(rows).samples[-1], **options).value


def verdict(rows, *rules, against=None, plan=None):
    return gate(collect(rows, plan), [Rule.model_validate(rule) for rule in rules], against and collect(against))


def stored(folder, rows, **manifest):
    write_run(folder, Manifest(name="made-up", **manifest), rows)
    return StoredRun(folder)
