"""Has the real inspect-ai write logs of a scripted model into the folder given. It needs no Seatrial."""

import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, match, model_graded_qa
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolError, tool

NOTE = "A long reply is stored as an attachment. " * 10


@tool
def lookup():
    async def execute(order: str):
        """Looks an order up.

        Args:
            order: The order's id.
        """
        if order == "missing":
            raise ToolError("order not found")
        if order == "broken":
            raise RuntimeError("the database is down")
        return NOTE

    return execute


def scripted(messages, *_):
    order = messages[0].text
    if "GRADE" in order:  # the same model grades, at far greater length
        output = ModelOutput.from_content("mockllm/model", "GRADE: I" if "sorry" in order else "GRADE: C")
        output.usage = ModelUsage(input_tokens=9000, output_tokens=600, total_tokens=9600)
        return output
    if messages[-1].role == "tool" and order != "endless":
        output = ModelOutput.from_content("mockllm/model", "sorry" if messages[-1].error else "refunded")
    else:
        output = ModelOutput.for_tool_call("mockllm/model", "lookup", {"order": order})
    output.usage = ModelUsage(input_tokens=10, output_tokens=5, input_tokens_cache_read=100, total_tokens=115)
    return output


def write(folder, log_format, scorer):
    samples = [Sample(id=order, input=order, target="refunded") for order in ("A1", "missing", "broken", "endless")]
    task = Task(samples, solver=[use_tools(lookup()), generate()], scorer=scorer, name="refunds", message_limit=7)
    model = get_model("mockllm/model", custom_outputs=scripted)
    eval(task, model, epochs=2, log_dir=str(folder), log_format=log_format, fail_on_error=False, display="none")


if __name__ == "__main__":
    out = Path(sys.argv[1])
    write(out / "eval", "eval", match())
    write(out / "json", "json", match())
    write(out / "two-scorers", "eval", [match(), includes()])
    write(out / "self-graded", "eval", [match(), model_graded_qa()])
    convert_eval_logs_to_chunked(str(out / "self-graded"), str(out / "chunked"), chunk_size=2)
