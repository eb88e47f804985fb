"""A hunt from a suite to a folder: a run, with its cases beside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from seatrial.core.condition import Fault
from seatrial.core.errors import InputError
from seatrial.core.trace import Episode
from seatrial.faults.registry import KINDS
from seatrial.hunt.case_files import write_case
from seatrial.hunt.choices import FaultChoices
from seatrial.hunt.runner import open_lab
from seatrial.hunt.search.loop import Hunt
from seatrial.hunt.text import render_found
from seatrial.parsing.documents import Document
from seatrial.store.coverage import HuntCoverage, write_coverage
from seatrial.suite.conditions.loading import check_fault
from seatrial.suite.load import Suite, SuiteSource, load_suite
from seatrial.suite.running.launch import Options, warnings
from seatrial.suite.tasks.checking import TaskSet

LEAST_BUDGET = 12  # a clean episode, an attack, a few to shrink it, and seven to confirm it


@dataclass(frozen=True)
class Hunted:
    hunt: Hunt
    paths: list[Path]  # one for each of its causes
    coverage: HuntCoverage


def one_agent(path: Path, agent: str | None, tasks: Sequence[str] = ()) -> Suite:
    suite = load_suite(SuiteSource(path, tasks=tasks, agents=[agent] if agent else ()))
    if len(suite.experiment.agents) > 1:
        raise InputError(f"the suite has several agents; choose one with --agent: {', '.join(suite.experiment.agents)}")
    return suite


def repertoire_for(suite: Suite, families: str) -> FaultChoices:
    """`families` is a list with commas. A fault that the world or the agent can't meet is an error."""
    names = families.replace(",", " ").split()
    choices = FaultChoices(names)
    experiment = suite.experiment
    ((name, agent),) = experiment.agents.items()
    if "model" in names and agent.model is None:
        raise InputError(f"model faults can't reach agent {name!r}; in the suite, give it a `model`")
    for kind in choices.kinds:
        check_fault(Fault(kind=kind), Document.of({}), TaskSet(dict(experiment.tasks), dict(experiment.worlds)))
    return choices


def needs_wait(suite: Suite, choices: FaultChoices) -> bool:
    return suite.experiment.offers_wait or any(KINDS[kind].timed for kind in choices.kinds)


def run_hunt(
    suite: Suite,
    families: str,
    budget: int,
    seed: int | None,
    options: Options,
    say: Callable[[str], None],
    watch: Callable[[Episode], None] | None = None,
) -> Hunted:
    """Each case is written and said as it is confirmed, so a hunt that is cut off loses none.

    `watch` is told of every episode, and can end the hunt by raising.
    """
    assert options.out is not None
    if budget < LEAST_BUDGET:
        raise InputError(f"--budget must be {LEAST_BUDGET} or more: it takes about that many to confirm one case")
    choices = repertoire_for(suite, families)
    for warning in warnings(suite):
        say(warning)
    with open_lab(suite, options, budget, offers_wait=needs_wait(suite, choices)) as runner:
        say(f"Hunting {runner.agent} with up to {budget:,} episodes, in {options.out}")
        runner.progress = say
        runner.watch = watch
        hunt = Hunt(runner, choices, suite.experiment.seed if seed is None else seed)
        paths = []
        for case in hunt.cases():
            paths.append(write_case(case, options.out / "cases", suite.source.path))
            say(render_found(case, paths[-1], runner.spent.total()))
    coverage = hunt.coverage
    write_coverage(options.out, coverage)
    return Hunted(hunt, paths, coverage)
