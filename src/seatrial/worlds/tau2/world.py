"""One tau2-bench domain: its tools, its tasks and its grader."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from seatrial.core.check import Check
from seatrial.core.errors import InputError, unknown
from seatrial.core.model import ToolSpec
from seatrial.core.task import SolutionStep, Task
from seatrial.core.values import digest
from seatrial.core.world import Tool
from seatrial.worlds.tau2.session import Tau2Session

_HOW_TO_INSTALL = (
    "Install it from a clone of github.com/sierra-research/tau2-bench, with `pip install -e .` on Python 3.12 or 3.13. "
    "The `tau2` on PyPI is another project"
)


class Llm(NamedTuple):
    """A model as tau2-bench takes one: a LiteLLM name, and that library's arguments."""

    name: str
    args: dict[str, Any]


class Tau2World:
    isolated = True

    def __init__(self, domain: str, split: str | None, user: Llm | None, judge: Llm | None) -> None:
        runner = _import_runner()
        from tau2.registry import registry

        if domain not in registry.get_domains():
            raise InputError(unknown("tau2-bench domain", domain, registry.get_domains()))
        try:
            environment = runner.build_environment(domain)
            self._originals = {task.id: task for task in runner.get_tasks(domain, split)}
        except OSError as error:
            raise InputError(f"tau2-bench can't read its data: {error}. Set TAU2_DATA_DIR to its data folder") from None
        except ValueError as error:
            raise InputError(f"tau2-bench can't load {domain!r}: {error}") from None

        self.name = f"tau2-{domain}"
        self.setup = user and user.name, judge and judge.name  # a run can't be resumed with other models
        self.tools = {tool.name: _as_tool(tool, environment) for tool in environment.get_tools()}
        self._domain = domain
        self._user = user
        self._judge = judge
        if judge is None:
            self._originals = {name: _without_judged_parts(task) for name, task in self._originals.items()}
        self.tasks = [_as_task(task, domain, environment) for task in self._originals.values()]

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Tau2Session]:
        session = await asyncio.to_thread(Tau2Session, self._domain, self._originals[task.id], self._judge)
        if self._user is not None:
            await session.meet_user(self._user)
        yield session

    def self_contained(self, task: Task) -> bool:
        return False

    def check_setup(self, task: Task) -> None:
        if task.setup is not None:
            raise InputError("a tau2-bench task has its own starting state, and takes no `setup`")


def _import_runner() -> Any:
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or importing it downloads a price list
    try:
        if find_spec("loguru"):
            import_module("loguru").logger.disable("tau2")
        with redirect_stdout(sys.stderr):
            import tau2.runner
    except ImportError as error:
        raise InputError(f"tau2-bench isn't installed ({error}). {_HOW_TO_INSTALL}") from None
    return tau2.runner


def _as_tool(tool: Any, environment: Any) -> Tool:
    function = tool.openai_schema["function"]
    spec = ToolSpec(tool.name, function.get("description") or "", function["parameters"])
    return Tool(spec, writes=_kind(tool.name, environment) == "write")


def _without_judged_parts(task: Any) -> Any:
    task = task.model_copy(deep=True)
    if criteria := task.evaluation_criteria:
        criteria.reward_basis = [part for part in criteria.reward_basis if part.value != "NL_ASSERTION"]
    return task


def _is_dead_end(action: Any, original: Any, environment: Any) -> bool:
    """Some reference solutions include a lookup that fails, where a scripted model would stop."""
    from tau2.data_model.message import ToolCall

    graded = any(part.value == "ACTION" for part in original.evaluation_criteria.reward_basis)
    if graded or original.initial_state or action.requestor != "assistant" or _kind(action.name, environment) != "read":
        return False
    return bool(environment.get_response(ToolCall(id="probe", name=action.name, arguments=action.arguments)).error)


def _kind(tool: str, environment: Any) -> str | None:
    return environment.tools.tool_type(tool).value if environment.tools.has_tool(tool) else None


def _as_task(original: Any, domain: str, environment: Any) -> Task:
    criteria = original.evaluation_criteria
    actions = [each for each in (criteria and criteria.actions) or [] if not _is_dead_end(each, original, environment)]
    solution = [SolutionStep(tool=action.name, args=action.arguments) for action in actions]
    solution.append(SolutionStep(answer="\n".join((criteria and criteria.communicate_info) or ["Done."]), claim="done"))
    return Task(
        id=original.id,
        prompt=str(original.user_scenario),  # with a simulated user, the agent hears that user and never this
        system=environment.get_policy(),
        checks=[Check(name="tau2-bench's reward is 1", verifier={"task": digest(original)})],
        solution=solution if all(action.requestor == "assistant" for action in actions) else [],
        tags={"domain": domain},
    )
