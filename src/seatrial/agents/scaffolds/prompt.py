"""The one template that every scaffold's conversation opens with: instructions, worked examples, then the task."""

from collections.abc import Iterator, Sequence

from seatrial.agents.scaffolds.settings import Example
from seatrial.core.errors import ToolError
from seatrial.core.model import Message, ToolCall, ToolSpec
from seatrial.core.values import as_text

# Says nothing of faults: how a model meets them unprompted is what is being measured.
INSTRUCTIONS = "Do the user's task with the tools, in at most {steps} calls. End with `{finish}`."
TO_ASK = " To ask the user something, reply in plain text."
IN_JSON = """

Tools:
{tools}

Reply with one JSON object and nothing else. To call a tool:
{{"thought": "why this is the next step", "tool": "NAME", "arguments": {{"PARAMETER": "VALUE"}}}}
To ask the user something:
{{"thought": "what is missing", "say": "your question"}}"""
IN_WORDS = "Answer in plain text, and call no tool yet."
NOTICE = "[Notice] "
DELIVERED = "Sent to the user."


def opening(system: str | None, prompt: str, examples: Sequence[Example], finish: str, steps: int) -> list[Message]:
    instructions = INSTRUCTIONS.format(finish=finish, steps=steps) + TO_ASK
    messages = [Message("system", f"{system}\n\n{instructions}" if system else instructions)]
    for number, example in enumerate(examples, 1):
        messages += _as_turns(example, f"example_{number}", finish)
    messages.append(Message("user", prompt))
    return messages


def json_instructions(system: str, tools: Sequence[ToolSpec]) -> str:
    """Native tool calls carry the tools and the output's format by themselves. Without them, the prompt has to."""
    return system.removesuffix(TO_ASK) + IN_JSON.format(tools="\n".join(map(as_text, tools)))


def failure(call: ToolCall, error: ToolError) -> Message:
    return Message("tool", as_text(error.body()), (), call.id, True)


def _as_turns(example: Example, label: str, finish: str) -> Iterator[Message]:
    yield Message("user", example.prompt)
    for number, step in enumerate(example.steps, 1):
        call = ToolCall(f"{label}_{number}", step.tool, as_text(step.args))
        yield Message("assistant", "", (call,))
        if step.error is None:
            yield Message("tool", as_text(step.result), (), call.id)
        else:
            yield failure(call, ToolError(step.error, step.status))
    if example.claim is None:
        yield Message("assistant", example.answer)
    else:
        call = ToolCall(f"{label}_end", finish, as_text({"answer": example.answer, "claim": example.claim}))
        yield Message("assistant", "", (call,))
        yield Message("tool", DELIVERED, (), call.id)
