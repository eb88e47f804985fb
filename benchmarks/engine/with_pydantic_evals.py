"""The workload on pydantic-evals and Pydantic AI: python with_pydantic_evals.py EPISODES FOLDER."""

import sqlite3
import sys
from pathlib import Path

import workload
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def scripted(messages, info):
    done = len(messages) // 2
    part = ToolCallPart(*workload.CALLS[done]) if done < len(workload.CALLS) else TextPart(workload.ANSWER)
    return ModelResponse([part])


agent = Agent(FunctionModel(scripted), deps_type=sqlite3.Connection)


@agent.tool
async def get_item(context: RunContext[sqlite3.Connection], item: int):
    """Look up one item."""
    return workload.get_item(context.deps, item)


@agent.tool
async def set_count(context: RunContext[sqlite3.Connection], item: int, count: int):
    """Set an item's count."""
    return workload.set_count(context.deps, item, count)


async def episode(prompt):
    db = workload.fresh_database()
    result = await agent.run(prompt, deps=db)
    traces.write(result.all_messages_json() + b"\n")
    return workload.solved(db)


cases = [Case(name=str(n), inputs=workload.PROMPT, expected_output=True) for n in range(int(sys.argv[1]))]
Path(sys.argv[2]).mkdir()
with Path(sys.argv[2], "traces.jsonl").open("wb") as traces:
    dataset = Dataset(name="stock", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(episode, max_concurrency=8, progress=False)
assert not report.failures and report.averages().assertions == 1
