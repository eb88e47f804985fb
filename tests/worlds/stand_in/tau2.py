"""A stand-in for the few calls that Seatrial makes of tau2-bench, with one task of its `mock` domain.

Like the real grader, this one replays the transcript on a fresh state and raises if a result differs.
"""

import json
import sys
from enum import Enum
from itertools import pairwise
from types import SimpleNamespace
from typing import Any
from urllib.request import Request, urlopen

from pydantic import BaseModel

__path__ = []
MODULES = {
    "": ["runner", "registry", "data_model", "evaluator", "user"],
    "data_model.": ["message", "simulation"],
    "evaluator.": ["evaluator", "evaluator_nl_assertions"],
    "user.": ["user_simulator_base"],
}
for name in (package + module for package, modules in MODULES.items() for module in modules):
    sys.modules[f"tau2.{name}"] = sys.modules[__name__]
runner = evaluator_nl_assertions = sys.modules[__name__]
registry = SimpleNamespace(get_domains=lambda: ["mock"])
SimulationRun = MultiToolMessage = SimpleNamespace
TerminationReason = SimpleNamespace(AGENT_STOP="agent_stop")
EvaluationType = SimpleNamespace(ALL="all")
Part = Enum("Part", {"DB": "DB"})
WANTED = {"user_id": "user_1", "title": "Important Meeting"}


class ToolCall(BaseModel):
    id: str = ""
    name: str
    arguments: dict
    requestor: str = "assistant"


class AssistantMessage(BaseModel):
    role: str
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    error: bool = False

    def is_tool_call(self):
        return bool(self.tool_calls)


class Criteria(BaseModel):
    actions: list[ToolCall] = [ToolCall(name="create_task", arguments=WANTED)]
    communicate_info: list[str] = []
    reward_basis: list[Part] = [Part.DB]


class Task(BaseModel):
    id: str = "create_task_1"
    user_scenario: str = "Ask for a task called Important Meeting."
    initial_state: Any = None
    evaluation_criteria: Criteria = Criteria()


class Environment:
    tools = SimpleNamespace(tool_type=lambda name: SimpleNamespace(value="write"), has_tool=lambda name: True)

    def __init__(self, domain):
        self.rows = []

    def get_tools(self):
        parameters = {"type": "object", "properties": {name: {"type": "string"} for name in WANTED}}
        return [SimpleNamespace(name="create_task", openai_schema={"function": {"parameters": parameters}})]

    def get_policy(self):
        return "The mock policy"

    def set_state(self, data, actions, history):
        for message, reply in pairwise(history):
            if message.tool_calls and self.get_response(message.tool_calls[0]) != reply:
                raise ValueError("the replayed result differs from the transcript's")

    def get_response(self, call):
        if call.arguments["user_id"] != "user_1":
            return AssistantMessage(role="tool", content="Error: no such user", error=True)
        self.rows.append(call.arguments)
        return AssistantMessage(role="tool", content=json.dumps({"task_id": f"task_{len(self.rows) + 1}"}))

    def get_db_hash(self):
        return str(self.rows)

    def get_user_db_hash(self):
        return None


class Simulator:
    def __init__(self, name, environment, task, llm, llm_args):
        self._task, self._url = task, llm_args["api_base"]

    def get_init_state(self, history):
        return [{"role": "system", "content": self._task.user_scenario}]

    def generate_next_message(self, message, state):
        state = [*state, {"role": "user", "content": message.content}]
        with urlopen(Request(f"{self._url}/chat/completions", json.dumps({"messages": state}).encode())) as reply:
            return AssistantMessage(role="user", content=json.load(reply)["choices"][0]["message"]["content"]), state

    def is_stop(self, message):
        return "###STOP###" in message.content


build_environment, build_user, is_valid_user_history_message = Environment, Simulator, bool


def get_tasks(domain, split):
    return [Task()]


def evaluate_simulation(run, task, kind, solo_mode, domain):
    replayed = Environment(domain)
    replayed.set_state(None, None, run.messages)
    reward = float(replayed.rows == [WANTED])
    return SimpleNamespace(reward=reward, reward_breakdown={Part.DB: reward})
