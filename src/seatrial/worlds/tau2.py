"""One tau2-bench domain as a world: its tools, its tasks and its grader."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, redirect_stdout
from copy import deepcopy
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from seatrial.core.check import Check
from seatrial.core.errors import InputError, ToolError, WorldError, unknown
from seatrial.core.model import ToolSpec
from seatrial.core.secrets import redact
from seatrial.core.task import SolutionStep, Task
from seatrial.core.trace import Episode
from seatrial.core.values import as_text, digest
from seatrial.core.world import Session, Source, Tool
from seatrial.worlds.served import parsed

# One episode of tau2-bench.
#
# Its grader doesn't read the end state: it replays a transcript on a fresh one. So the transcript kept here holds the
# calls that really executed, with their real results, and nothing that a fault made up.

GREETING = "Hi! How can I help you today?"  # what the benchmark's own loop opens with
_MOST_USER_CALLS = 50  # turns in a row in which the user only works their own tools


class Tau2Session(Session):
    """Running the calls in `transcript` on a fresh state always gives `state`."""

    def __init__(self, domain: str, task: Any, judge: "Llm | None") -> None:
        from tau2.runner import build_environment

        start = task.initial_state
        self.state = build_environment(domain)
        self.transcript: list[Any] = deepcopy(start and start.message_history) or []
        self.state.set_state(
            deepcopy(start and start.initialization_data), start and start.initialization_actions, self.transcript
        )
        self.verifier = self
        self._domain = domain
        self._task = task
        self._judge = judge

    async def meet_user(self, llm: "Llm") -> None:
        user = SimulatedUser(self, self._task, llm)
        await user.begin()
        self.user = user

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        from tau2.data_model.message import AssistantMessage, ToolCall

        call = ToolCall(id=f"call_{len(self.transcript)}", name=tool, arguments=bound, requestor="assistant")
        (reply,) = self.execute(AssistantMessage(role="assistant", tool_calls=[call]))
        if reply.error:
            raise ToolError(reply.content)
        return parsed(reply.content or "")

    def execute(self, message: Any) -> list[Any]:
        # Copied, since a tool may keep an argument in its database, where a later call changes it.
        replies = [self.state.get_response(deepcopy(call)) for call in message.tool_calls]
        self.transcript += [message, *replies]
        return replies

    def agent_said(self, text: str) -> Any:
        from tau2.data_model.message import AssistantMessage

        self.transcript.append(AssistantMessage(role="assistant", content=text))
        return self.transcript[-1]

    async def verify(self, verifier: dict[str, Any], episode: Episode) -> str | None:
        said = [turn.agent for turn in episode.user_turns]
        unheard = [] if self.user else said
        for text in filter(None, [*unheard, None if said[-1:] == [episode.answer] else episode.answer]):
            self.agent_said(text)
        outcome = await asyncio.to_thread(self._grade, episode)
        if outcome.reward >= 1 - 1e-6:
            return None
        failed = [part.value for part, reward in (outcome.reward_breakdown or {}).items() if reward < 1]
        return f"the reward was {outcome.reward:g}" + (f"; these parts failed: {', '.join(failed)}" if failed else "")

    def _grade(self, episode: Episode) -> Any:
        from tau2.data_model.simulation import SimulationRun, TerminationReason
        from tau2.evaluator import evaluator_nl_assertions as judged
        from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation

        if self._judge is not None:  # it takes no argument for its judge
            judged.DEFAULT_LLM_NL_ASSERTIONS, judged.DEFAULT_LLM_NL_ASSERTIONS_ARGS = self._judge
        run = SimulationRun(
            id=episode.episode_id,
            task_id=self._task.id,
            start_time="",
            end_time="",
            duration=episode.latency_s or 0.0,
            termination_reason=TerminationReason.AGENT_STOP,
            messages=deepcopy(self.transcript),
        )
        return evaluate_simulation(run, deepcopy(self._task), EvaluationType.ALL, False, self._domain)

    async def snapshot(self) -> object:
        return self.state.get_db_hash(), self.state.get_user_db_hash()


class SimulatedUser:
    """It hears one message at a time, and its model is never asked again once it has `_left`."""

    def __init__(self, session: Tau2Session, task: Any, llm: "Llm") -> None:
        from tau2.runner import build_user

        self.opening = ""
        self._session = session
        self._llm = llm
        self._simulator = build_user("user_simulator", session.state, task, llm=llm.name, llm_args=dict(llm.args))
        self._left = False
        self._turn = asyncio.Lock()

    async def begin(self) -> None:
        """A task may start in mid-conversation. The agent is then told all of it."""
        from tau2.user.user_simulator_base import is_valid_user_history_message

        transcript = self._session.transcript
        resumed = bool(transcript)
        last = transcript[-1] if resumed else self._session.agent_said(GREETING)
        users_turn = last.role == "assistant" and not last.tool_calls
        heard = transcript[:-1] if users_turn else transcript
        self._state = self._simulator.get_init_state(list(filter(is_valid_user_history_message, heard)))
        first = await self._answer(last) if users_turn else None
        if not resumed and first is None:
            raise WorldError("the simulated user left before asking for anything")
        self.opening = first if first and not resumed else _as_prose(transcript)

    async def hear(self, text: str) -> str | None:
        async with self._turn:
            message = self._session.agent_said(text.strip() or "(no reply)")
            return None if self._left else await self._answer(message)

    async def _answer(self, message: Any) -> str | None:
        from tau2.data_model.message import MultiToolMessage

        for _ in range(_MOST_USER_CALLS):
            reply = await self._ask_model(message)
            if not reply.is_tool_call():
                self._session.transcript.append(reply)
                self._left = self._simulator.is_stop(reply)
                return None if self._left else str(reply.content)
            message = MultiToolMessage(role="tool", tool_messages=self._session.execute(reply))
        raise WorldError(f"the simulated user made {_MOST_USER_CALLS} tool calls in a row without a word")

    async def _ask_model(self, message: Any) -> Any:
        try:
            reply, self._state = await asyncio.to_thread(self._simulator.generate_next_message, message, self._state)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"[:300]
            raise WorldError(redact(f"the simulated user's model, {self._llm.name}, failed: {cause}")) from None
        if not reply.is_tool_call() and not (reply.content or "").strip():
            raise WorldError(f"the simulated user's model, {self._llm.name}, said nothing")
        return reply


def _as_prose(transcript: list[Any]) -> str:
    lines = ["The conversation so far:"]
    for message in transcript:
        calls = getattr(message, "tool_calls", None) or []
        if getattr(message, "requestor", None) == "user" or (calls and message.role == "user"):
            continue  # what users do with their own tools is out of the agent's sight
        lines += [f"assistant called {call.name} with {as_text(call.arguments)}" for call in calls]
        lines += [f"{message.role}: {message.content}"] if message.content else []
    return "\n".join(lines)


_HOW_TO_INSTALL = (
    "Install it from a clone of github.com/sierra-research/tau2-bench, with `pip install -e .` on Python 3.12 or 3.13. "
    "The `tau2` on PyPI is another project"
)


class Llm(NamedTuple):
    """A model as tau2-bench takes one: a LiteLLM name, and that library's arguments."""

    name: str
    args: dict[str, Any]


class Tau2World(Source):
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
        self._tools = {tool.name: _as_tool(tool, environment) for tool in environment.get_tools()}
        self._domain = domain
        self._user = user
        self._judge = judge
        if judge is None:
            self._originals = {name: _without_judged_parts(task) for name, task in self._originals.items()}
        self.tasks = [_as_task(task, domain, environment) for task in self._originals.values()]

    @property
    def tools(self) -> dict[str, Tool]:
        return self._tools

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Tau2Session]:
        session = await asyncio.to_thread(Tau2Session, self._domain, self._originals[task.id], self._judge)
        if self._user is not None:
            await session.meet_user(self._user)
        yield session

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
