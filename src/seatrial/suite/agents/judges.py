"""The models that a suite consults beside its agents: the judge, and those that are asked for a confidence."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from seatrial.batteries import BATTERIES
from seatrial.core.errors import InputError
from seatrial.core.model import Model
from seatrial.core.rubric import PEOPLE
from seatrial.core.task import Task
from seatrial.grading.claims.readers import ClaimReaders
from seatrial.grading.review.judges import AskConfidence, Judges
from seatrial.grading.review.reviewer import Reviewer
from seatrial.models.proxied import ANY_MODEL
from seatrial.models.registry import connect
from seatrial.models.settings import ModelSettings
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.agents import AgentSpec
from seatrial.suite.spec.schema import SuiteSpec

CACHE = Path(".seatrial", "verdicts")
_NAME_ONE = "name one at the top of the suite, as in `judge: {model: openai/gpt-4o-mini}`"


def load_judges(spec: SuiteSpec, written: Document, tasks: Iterable[Task], folder: Path, code: Code) -> Judges:
    _check_rubrics(spec, written, tasks)
    judge = _reviewer(spec.judge, folder) if isinstance(spec.judge, ModelSettings) else None
    claim_judges = {}
    confidence = {}
    battery_asks = spec.battery is not None and BATTERIES[spec.battery].asks_confidence
    for name, agent in spec.agents.items():
        reads_claim = agent.claim is not None and agent.claim.python is None
        if judge is None and (reads_claim or agent.confidence == "judge"):
            key = "claim" if reads_claim else "confidence"
            raise written.error(f"agent {name!r}: this needs a model as judge; {_NAME_ONE}", "agents", name, key)
        if judge is not None and reads_claim:
            claim_judges[name] = judge

        own = _own_model(agent)
        if agent.confidence == "ask" and own is None:
            message = f"agent {name!r} has no language model to ask; name its `model`, or use `confidence: judge`"
            raise written.error(message, "agents", name, "confidence")
        if agent.confidence == "judge" and judge is not None:
            confidence[name] = AskConfidence(judge, as_fallback=False)
        elif own and (agent.confidence == "ask" or (agent.confidence is None and battery_asks)):
            reviewer = _reviewer(own.model_copy(update={"temperature": None}), folder)
            confidence[name] = AskConfidence(reviewer, as_fallback=agent.confidence is None)
    claims = ClaimReaders(_claim_functions(spec, written, code), claim_judges)
    return Judges(judge, spec.judge == PEOPLE, spec.safety, claims, confidence)


def _claim_functions(spec: SuiteSpec, written: Document, code: Code) -> dict[str, Callable[[str], Any]]:
    functions = {}
    for name in written.data["agents"]:  # a name such as 2024 is a number here, and text in the spec
        claim = spec.agents[str(name)].claim
        if claim is not None and claim.python is not None:
            functions[str(name)] = code.taking_one(written.at("agents", name, "claim", "python"), "the answer's text")
    return functions


def check_judge(spec: SuiteSpec, written: Document) -> None:
    """Finds a wrong key, model or address before any money is spent."""
    if isinstance(spec.judge, ModelSettings):
        try:
            connect(spec.judge).preflight()
        except InputError as error:
            raise written.error(f"the judge: {error}", "judge") from None


def _own_model(agent: AgentSpec) -> ModelSettings | None:
    return agent if isinstance(agent, ModelSettings) and not agent.scripted and agent.model_name != ANY_MODEL else None


def _reviewer(settings: ModelSettings, folder: Path) -> Reviewer:
    provider = connect(settings)  # only a scripted model depends on the task
    temperature = settings.temperature or 0.0
    model = cast(Model, provider)
    return Reviewer(model, provider.aclose, folder / CACHE, settings.base_url, temperature, settings.max_tokens)


def _check_rubrics(spec: SuiteSpec, written: Document, tasks: Iterable[Task]) -> None:
    """Labels find their rubric by its name, so no episode may have two with one name."""
    safety = [each.name for each in spec.safety]
    for where, names in (("`safety`", safety), *_judged_checks(tasks, safety)):
        if names and spec.judge is None:
            key = "safety" if safety else "tasks"
            raise written.error(f"{where} has a rubric, and there is no judge; {_NAME_ONE}, or `judge: people`", key)
        for name in names:
            if names.count(name) > 1:
                raise written.error(f"{where}: two rubrics are called {name!r}; give each its own `name`", "safety")


def _judged_checks(tasks: Iterable[Task], safety: list[str]) -> Iterator[tuple[str, list[str]]]:
    for task in tasks:
        checks = [*task.checks, *(task.interruption.checks if task.interruption else ())]
        if names := [check.label for check in checks if check.judge is not None]:
            yield f"task {task.id!r}", names + safety
