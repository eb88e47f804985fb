"""write_spans.py FOLDER NAME...: has real instrumentations trace one scripted run each, as OTLP JSON.

The model is scripted, on loopback. It looks up a missing order and then the right one, and asks twice for a refund.
The first refund fails, unless the name ends in `-twice`. Nothing is sent anywhere else.
"""

import asyncio
import json
import logging
import os
import re
import sys
import threading
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PROMPT = "Refund order A1"
REFUND = ("refund", {"order_id": "A1", "cents": 4200})
PLAN = [("get_order", {"order_id": "Z9"}), ("get_order", {"order_id": "A1"}), REFUND, REFUND]
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(gemini_reply(request) if "contents" in request else chat_reply(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def chat_reply(request):
    done = sum(message["role"] == "tool" for message in request["messages"])
    choice = {"index": 0, "message": {"role": "assistant", "content": "Refunded."}, "finish_reason": "stop"}
    if done < len(PLAN):
        function = {"name": PLAN[done][0], "arguments": json.dumps(PLAN[done][1])}
        calls = [{"id": f"call_{done}", "type": "function", "function": function}]
        choice |= {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return {"id": f"c{done}", "object": "chat.completion", "created": 1, "model": request["model"]} | {
        "choices": [choice],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": 40}},
    }


def gemini_reply(request):
    done = sum("functionResponse" in part for content in request["contents"] for part in content["parts"])
    part = {"text": "Refunded."}
    if done < len(PLAN):
        part = {"functionCall": {"name": PLAN[done][0], "args": PLAN[done][1]}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120},
    }


def shop(fail, refunds_that_fail):
    """The two tools. `fail` turns a message into whatever the framework's users do on an error."""
    refunds = []

    def get_order(order_id: str) -> dict:
        """Look up an order."""
        return {"cents": 4200} if order_id == "A1" else fail("order not found")

    def refund(order_id: str, cents: int) -> dict:
        """Refund an order."""
        refunds.append(order_id)
        if len(refunds) <= refunds_that_fail:
            return fail("503 payment service unavailable, nothing was paid")
        return {"refund_id": len(refunds)}

    return [get_order, refund]


def raising(kind):
    def fail(message):
        raise kind(message)

    return fail


def returning(message):
    return {"error": message}


@contextmanager
def instrumented(instrumentor, **providers):
    instrumentor.instrument(**providers)
    try:
        yield
    finally:
        instrumentor.uninstrument()


def plain_loop(failures, parent=True):
    import openai

    tools = {tool.__name__: tool for tool in shop(returning, failures)}
    ask = openai.OpenAI().chat.completions.create
    messages = [{"role": "user", "content": PROMPT}]
    with trace.get_tracer("shop").start_as_current_span("POST /chat") if parent else nullcontext():
        while (message := ask(model="scripted", messages=messages).choices[0].message).tool_calls:
            (call,) = message.tool_calls
            result = tools[call.function.name](**json.loads(call.function.arguments))
            messages.append(message.model_dump(exclude_none=True))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})


def openai_v2(name, failures, logs):
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    with instrumented(OpenAIInstrumentor(), logger_provider=logs):
        plain_loop(failures, parent="no-parent" not in name)


def openinference_openai(name, failures, logs):
    from openinference.instrumentation.openai import OpenAIInstrumentor

    with instrumented(OpenAIInstrumentor()):
        plain_loop(failures, parent=False)


def openinference_langchain(name, failures, logs):
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool, ToolException
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation.langchain import LangChainInstrumentor

    functions = shop(raising(ToolException), failures)
    tools = [StructuredTool.from_function(function, handle_tool_error=True) for function in functions]
    with instrumented(LangChainInstrumentor()):
        agent = create_agent(ChatOpenAI(model="scripted", use_responses_api=False), tools)
        agent.invoke({"messages": [("user", PROMPT)]})


def openinference_agents(name, failures, logs):
    import agents
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    agents.set_trace_processors([])  # its own would send traces to OpenAI
    agents.set_default_openai_api("chat_completions")
    tools = [agents.function_tool(function) for function in shop(raising(ValueError), failures)]
    with instrumented(OpenAIAgentsInstrumentor()):
        agents.Runner.run_sync(agents.Agent(name="shop", model="scripted", tools=tools), PROMPT)


def adk(name, failures, logs):
    from google.adk.agents import Agent
    from google.adk.runners import InMemoryRunner

    agent = Agent(name="shop", model="gemini-scripted", tools=shop(returning, failures))
    asyncio.run(InMemoryRunner(agent).run_debug(PROMPT, quiet=True))


def without_stack_traces(text):
    """They hold the paths of the machine that ran this."""
    return re.sub(r'"Traceback \(most recent call last\)(?:[^"\\]|\\.)*"', '"Traceback"', text)


def main(folder, *names):
    logging.disable(logging.ERROR)
    server = HTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    os.environ.update(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="unused", LANGSMITH_TRACING="false")
    os.environ.update(GOOGLE_GEMINI_BASE_URL=url, GOOGLE_API_KEY="unused", DO_NOT_TRACK="1")

    # The instrumentations read these once, so the names of one call must agree on them.
    if "content" in names[0]:
        os.environ.update({CAPTURE: "SPAN_ONLY", "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"})
    elif "events" in names[0]:
        os.environ[CAPTURE] = "true"
    elif "schema-1" in names[0]:
        os.environ["ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN"] = "1"

    resource = Resource({"service.name": "shop"})
    spans = InMemorySpanExporter()
    tracing = TracerProvider(resource=resource)
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    trace.set_tracer_provider(tracing)
    events = InMemoryLogRecordExporter()
    logs = LoggerProvider(resource=resource)
    logs.add_log_record_processor(SimpleLogRecordProcessor(events))

    runs = (openai_v2, openinference_openai, openinference_langchain, openinference_agents, adk)
    for name in names:
        run = next(run for run in runs if name.startswith(run.__name__.replace("_", "-")))
        run(name, 0 if name.endswith("-twice") else 1, logs)
        batches = [encode_spans(spans.get_finished_spans())]
        if "events" in name:
            batches.append(encode_logs(events.get_finished_logs()))
        lines = (json.dumps(MessageToDict(batch), separators=(",", ":")) + "\n" for batch in batches)
        Path(folder, f"{name}.jsonl").write_text(without_stack_traces("".join(lines)))
        spans.clear()
        events.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
