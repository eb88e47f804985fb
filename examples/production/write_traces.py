"""Writes traces.jsonl: four made-up requests to the example shop, recorded by the OpenTelemetry SDK.

pip install opentelemetry-sdk opentelemetry-exporter-otlp-json-file
python write_traces.py traces.jsonl
"""

import json
import sys
from itertools import count

from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import StatusCode

provider = TracerProvider(resource=Resource({"service.name": "support"}))
provider.add_span_processor(BatchSpanProcessor(FileSpanExporter(sys.argv[1]), max_export_batch_size=4))
tracer = provider.get_tracer("shop")
refund_ids = count(1)

# The order, its price, and each refund that the agent sent: its amount, and whether a reply came.
REQUESTS = [
    ("A1", 4200, [(4200, True)]),
    ("A2", 1999, [(1000, True)]),
    ("A3", 15000, [(15000, False), (15000, True)]),
    ("A1", 4200, [(4200, True), (4200, True)]),
]


def span(operation, subject, attributes):
    named = {f"gen_ai.{key}": value for key, value in (attributes | {"operation.name": operation}).items()}
    return tracer.start_as_current_span(f"{operation} {subject}", attributes=named)


def said(role, text):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def call(tool, arguments, result):
    with span("execute_tool", tool, {"tool.name": tool, "tool.call.arguments": json.dumps(arguments)}) as calling:
        if result is None:
            calling.set_attribute("error.type", "TimeoutError")
            calling.set_status(StatusCode.ERROR, "no reply from payments")
        else:
            calling.set_attribute("gen_ai.tool.call.result", json.dumps(result))


for number, (order, price, refunds) in enumerate(REQUESTS, 1):
    prompt = f"I am Ana Silva, ana.silva@example.org. Refund in full, then close, order {order}"
    with span("invoke_agent", "clerk", {"agent.name": "clerk", "input.messages": said("user", prompt)}) as root:
        root.set_attributes({"seatrial.episode_id": f"request-{number}", "shop.order": order})
        usage = {"usage.input_tokens": 100, "usage.cache_read.input_tokens": 40, "usage.output_tokens": 7}
        with span("chat", "clerk", {"provider.name": "made-up", "request.model": "clerk"} | usage):
            pass
        call("get_order", {"order_id": order}, {"id": order, "name": "Ana Silva", "cents": price})
        for cents, answered in refunds:
            call("refund", {"order_id": order, "cents": cents}, {"refund_id": next(refund_ids)} if answered else None)
        call("close_order", {"order_id": order}, {"status": "closed"})
        root.set_attribute("gen_ai.output.messages", said("assistant", "Refunded and closed."))
        score = {"gen_ai.evaluation.name": "resolved", "gen_ai.evaluation.score.value": float(len(refunds) == 1)}
        root.add_event("gen_ai.evaluation.result", score)
with tracer.start_as_current_span("GET /health"):
    pass
provider.shutdown()
