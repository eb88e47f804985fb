"""tau2-bench results: one file, or `results.json` beside a folder of simulations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from seatrial.core.model import Usage
from seatrial.core.trace import CheckResult
from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.transcript import FAILED, LoggedConversation, Role

LISTS = ("simulations",)

# As upstream, only a failure of the infrastructure leaves the denominator.
_ENDS = {
    "user_stop": "finished",
    "agent_stop": "finished",
    "max_steps": "out_of_budget",
    "too_many_errors": "out_of_budget",
    "context_window_exceeded": "out_of_budget",
    "timeout": "timed_out",
    "infrastructure_error": "errored",
}
# For each part of a reward: the key of its checks, and the key of each check's verdict.
_PARTS = {
    "DB": ("db_check", "db_match"),
    "ENV_ASSERTION": ("env_assertions", "met"),
    "ACTION": ("action_checks", "action_match"),
    "NL_ASSERTION": ("nl_assertions", "met"),
    "COMMUNICATE": ("communicate_checks", "met"),
}


class _Tau2Call(Struct):
    name: str
    id: str | None = None
    arguments: Any = None
    requestor: str = "assistant"


class _Tau2Tokens(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Tau2Message(Struct):
    role: Role
    content: Any = None
    id: str | None = None
    tool_calls: list[_Tau2Call] | None = None
    tool_messages: list["_Tau2Message"] | None = None
    requestor: str = "assistant"
    error: bool | None = None
    usage: _Tau2Tokens | None = None


class _Tick(Struct):
    agent_tool_calls: list[_Tau2Call] = []
    agent_tool_results: list[_Tau2Message] = []


class _Reward(Struct):
    reward: float
    reward_basis: list[str] | None = None
    db_check: dict[str, Any] | None = None
    env_assertions: list[dict[str, Any]] | None = None
    action_checks: list[dict[str, Any]] | None = None
    nl_assertions: list[dict[str, Any]] | None = None
    communicate_checks: list[dict[str, Any]] | None = None


class _Simulation(Struct):
    task_id: str | int
    termination_reason: str
    trial: int | None = None
    duration: float | None = None
    agent_cost: float | None = None
    user_cost: float | None = None
    reward_info: _Reward | None = None
    messages: list[_Tau2Message] | None = None
    ticks: list[_Tick] | None = None


class _Party(Struct):
    implementation: str | None = None
    llm: str | None = None
    domain_name: str | None = None


class _Tau2Task(Struct):
    id: str | int


class _Info(Struct):
    num_trials: Annotated[int, Meta(le=10_000)] | None = None
    tasks: list[_Tau2Task] = []  # from beside it in the file
    agent_info: _Party = field(default_factory=_Party)
    environment_info: _Party = field(default_factory=_Party)


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return "termination_reason" in first or "simulation_index" in first or "simulations" in first


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    infos = {path: _info(path) for path in paths if not _is_part_of(path, paths)}
    several_domains = len({info.environment_info.domain_name for info in infos.values()}) > 1
    ran: Counter[tuple[str | None, str]] = Counter()

    def named(row: dict[str, Any], info: _Info) -> dict[str, Any]:
        domain = info.environment_info.domain_name
        agent = info.agent_info.llm or info.agent_info.implementation
        task_id = f"{domain}/{row['task_id']}" if several_domains else str(row["task_id"])
        return row | {"task_id": task_id, "agent": agent, "model": info.agent_info.llm, "tags": {"domain": domain}}

    for path, info in infos.items():
        for record in _simulations(path):
            row = named(_row(record, reading), info)
            ran[row["agent"], row["task_id"]] += 1
            yield record.holding(row)
    for path, info in infos.items():  # upstream saves as it goes, so a file may be half of a run
        for row in (named({"task_id": task.id}, info) for task in info.tasks):
            while ran[row["agent"], row["task_id"]] < (info.num_trials or 0):
                ran[row["agent"], row["task_id"]] += 1
                yield reading.never_ran(path, row)


def _is_part_of(path: Path, paths: Sequence[Path]) -> bool:
    return path.parent.name == "simulations" and path.parent.with_name("results.json") in paths


def _info(path: Path) -> _Info:
    for record, entry in json_records(path, LISTS):
        holder = entry.head if entry.under else record.data
        info = Record.of(holder.get("info") or {}, path, name="info")
        return info.holding(info.data | {"tasks": holder.get("tasks") or []}).parse(_Info)
    return _Info()


def _simulations(path: Path) -> Iterator[Record]:
    for record, entry in json_records(path, LISTS):
        if entry.under or "task_id" in record.data:
            yield record
            continue
        files = sorted(path.with_name("simulations").glob("*.json"))
        if len(files) < len(record.data.get("simulation_index") or ()):
            raise record.error("some simulations that it lists are missing from the `simulations` folder beside it")
        for file in files:
            yield from (simulation for simulation, _ in json_records(file))


def _row(record: Record, reading: Reading) -> dict[str, Any]:
    simulation = record.parse(_Simulation)
    transcript = _transcript(simulation)
    reward = simulation.reward_info
    end = _ENDS.get(simulation.termination_reason, "crashed")
    success = None if reward is None or end == "errored" else reading.passes(reward.reward, record)
    row: dict[str, Any] = transcript.row() | {
        "task_id": simulation.task_id,
        "trial": simulation.trial,
        "success": success,
        "end": "finished" if success else end,
        "error": None if success or end == "finished" else simulation.termination_reason,
        "claim": transcript.claim,
        "checks": list(_checks(reward)) if reward else [],
        "usage": _usage(simulation.messages or []),
        "cost": simulation.agent_cost or None,  # upstream writes 0 for a model whose price it doesn't know
        "latency_s": simulation.duration,
    }
    row["resources"]["user_cost"] = simulation.user_cost or None
    return row


def _transcript(simulation: _Simulation) -> LoggedConversation:
    transcript = LoggedConversation()
    for message in simulation.messages or ():
        if message.role == "user" and message.content:
            transcript.user(message.content)
        elif message.role == "assistant":
            transcript.agent(message.content)
            _add_calls(transcript, message.tool_calls or [], [])
        elif message.role == "tool":
            _add_calls(transcript, [], message.tool_messages or [message])
    for tick in () if simulation.messages else simulation.ticks or ():
        _add_calls(transcript, tick.agent_tool_calls, tick.agent_tool_results)
    return transcript


def _add_calls(transcript: LoggedConversation, calls: list[_Tau2Call], results: list[_Tau2Message]) -> None:
    """The simulated user has tools of its own, whose calls are not the agent's."""
    for call in calls:
        if call.requestor != "user":
            transcript.call(call.id, call.name, call.arguments)
    for result in results:
        if result.requestor != "user":
            transcript.result(result.id, result.content, FAILED if result.error else 200)


def _checks(reward: _Reward) -> Iterator[CheckResult]:
    for part, (key, verdict) in _PARTS.items():
        checks = getattr(reward, key) if reward.reward_basis is None or part in reward.reward_basis else None
        if isinstance(checks, dict):
            yield CheckResult(key, bool(checks.get(verdict)))
        else:
            yield from (CheckResult(f"{key} {n}", bool(check.get(verdict))) for n, check in enumerate(checks or (), 1))


def _usage(messages: list[_Tau2Message]) -> Usage | None:
    counts = [message.usage for message in messages if message.role == "assistant" and message.usage]
    parts = (Usage(input=each.prompt_tokens or 0, output=each.completion_tokens or 0) for each in counts)
    return sum(parts, Usage()) if counts else None
