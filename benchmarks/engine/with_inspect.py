"""The workload on Inspect AI: python with_inspect.py EPISODES FOLDER."""

import json
import sys

import workload
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import store

databases = {}


@solver
def fresh_database():
    async def solve(state, generate):
        store().set("sample", state.sample_id)
        databases[state.sample_id] = workload.fresh_database()
        return state

    return solve


@tool
def get_item():
    async def execute(item: int):
        """Look up one item.

        Args:
            item: Its id.
        """
        return json.dumps(workload.get_item(databases[store().get("sample")], item))

    return execute


@tool
def set_count():
    async def execute(item: int, count: int):
        """Set an item's count.

        Args:
            item: Its id.
            count: The new count.
        """
        return json.dumps(workload.set_count(databases[store().get("sample")], item, count))

    return execute


@scorer(metrics=[accuracy()])
def end_state():
    async def score(state, target):
        return Score(value=CORRECT if workload.solved(databases.pop(state.sample_id)) else INCORRECT)

    return score


def scripted(messages, tools, tool_choice, config):
    done = sum(message.role == "tool" for message in messages)
    if done < len(workload.CALLS):
        output = ModelOutput.for_tool_call("mockllm/model", *workload.CALLS[done])
    else:
        output = ModelOutput.from_content("mockllm/model", workload.ANSWER)
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # or it would load a tokenizer
    return output


task = Task(
    [Sample(workload.PROMPT) for _ in range(int(sys.argv[1]))],
    solver=[fresh_database(), use_tools(get_item(), set_count()), generate()],
    scorer=end_state(),
)
[log] = eval(task, get_model("mockllm/model", custom_outputs=scripted), log_dir=sys.argv[2], display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1
