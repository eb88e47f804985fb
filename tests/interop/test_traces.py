"""OpenTelemetry traces, in from files and out to an endpoint."""

import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.harness import copy_of_shop
from support.in_process import command
from support.logs import TRACES, Imported, batch, refusal, saved, span, tool_span

from seatrial.api import Run
from seatrial.core.model import Usage


def check_the_example(folder, traces):
    run = Imported(folder, traces, "--map", "task_id=shop.order", "--writes", "refund")
    by_id = {episode.episode_id: episode for episode in run.episodes}
    lost = by_id["request-3"]
    assert [(step.tool, step.status) for step in lost.steps] == [
        ("get_order", 200),
        ("refund", 504),
        ("refund", 200),
        ("close_order", 200),
    ]
    assert (lost.agent, lost.model, lost.usage) == ("clerk", "made-up/clerk", Usage(60, 40, 0, 7))
    assert (lost.prompt[-8:], lost.answer, lost.steps[0].result["cents"]) == ("order A3", "Refunded and closed.", 15000)
    (result,) = run.report()["results"]
    assert (result["tasks"], result["metrics"]["success_rate"], result["findings"]["duplicate_write"]) == (3, 0.5, 1)
    assert "no GenAI span: 1" in run.said


def test_the_example_traces(tmp_path):
    check_the_example(tmp_path, TRACES)


@pytest.mark.slow
def test_traces_of_the_real_sdk(tmp_path):
    if not (python := os.environ.get("SEATRIAL_LOG_WRITER")):
        pytest.skip("SEATRIAL_LOG_WRITER names no Python with the SDK's file exporter; .ci/slow/logs.sh sets it")
    subprocess.run([python, TRACES.with_name("write_traces.py"), tmp_path / "fresh.jsonl"], check=True, timeout=60)
    check_the_example(tmp_path, tmp_path / "fresh.jsonl")


def test_spans_in_any_order_across_files_and_twice_over(tmp_path):
    lines = TRACES.read_text().splitlines(keepends=True)
    saved(tmp_path / "logs" / "1.json", "".join(lines[::-2]))
    saved(tmp_path / "logs" / "2.json", "".join(lines[::-1]))
    assert Imported(tmp_path, tmp_path / "logs").episodes == Imported(tmp_path, TRACES).episodes


def test_outcomes_join_by_trace_id(tmp_path):
    traces = saved(tmp_path / "a.jsonl", [batch(span(0xA0 + n, 1, 0, "invoke_agent bot")) for n in range(3)])
    assert "no outcomes: any metric of success" in Imported(tmp_path, traces).said
    outcomes = saved(tmp_path / "b.csv", f"Trace ID,task_id,Solved\n{0xA0:032X},t,yes\n{0xA1:032x},t,no\n")
    run = Imported(tmp_path, traces, "--outcomes", outcomes, "--map", "success=Solved")
    assert (run.report()["episodes"]["errored"], run.metrics()["success_rate"]) == (1, 0.5)


def test_nothing_that_two_layers_recorded_counts_twice(tmp_path):
    old_names = {"gen_ai.system": "x", "gen_ai.usage.prompt_tokens": 10, "gen_ai.usage.completion_tokens": "2"}
    spans = [
        span(1, 1, 0, "invoke_agent bot", old_names),
        span(1, 2, 1, "chat m", old_names),
        span(1, 3, 2, "chat m", old_names),
        tool_span(1, 4, "pay", {}, "paid"),
        tool_span(1, 5, "pay", {}, "paid", parent=4),
    ]
    (episode,) = Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(*spans)])).episodes
    assert (episode.tokens, len(episode.steps), episode.latency_s) == (12, 1, 19)


def test_a_request_with_no_count_makes_tokens_unknown(tmp_path):
    counted = {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 2}
    spans = [
        span(1, 1, 0, "invoke_agent a", error="gave out"),
        span(1, 2, 1, "chat m", counted),
        span(1, 3, 1, "chat m"),
    ]
    (episode,) = Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(*spans)])).episodes
    assert (episode.tokens, episode.end, episode.success) == (None, "crashed", False)


def test_calls_are_read_from_messages_when_tools_have_no_spans(tmp_path):
    messages = [
        {"role": "user", "parts": [{"type": "text", "content": "Pay"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "pay", "arguments": {"n": 1}}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "result": "paid"}]},
    ]
    traces = saved(tmp_path / "a.jsonl", [batch(span(1, 1, 0, "chat m", {"gen_ai.input.messages": messages}))])
    (episode,) = Imported(tmp_path, traces).episodes
    assert (episode.prompt, [(s.tool, s.args, s.shown) for s in episode.steps]) == ("Pay", [("pay", {"n": 1}, "paid")])


def test_traces_of_one_conversation_can_be_one_episode(tmp_path):
    root = {"gen_ai.conversation.id": "c1", "seatrial.success": True}
    turns = [
        batch(span(n, 1, 0, "invoke_agent a", root, at=n * 60), tool_span(n, 2, f"t{n}", {}, at=n * 60)) for n in (2, 1)
    ]
    run = Imported(tmp_path, saved(tmp_path / "a.jsonl", turns), "--map", "episode_id=gen_ai.conversation.id")
    assert [(each.episode_id, [step.tool for step in each.steps]) for each in run.episodes] == [("c1", ["t1", "t2"])]


def test_a_bad_span_is_named(tmp_path):
    good = span(1, 1, 0, "invoke_agent a")
    traces = saved(tmp_path / "a.jsonl", [batch(good), batch(good | {"startTimeUnixNano": "noon"})])
    assert "a.jsonl:2: the span 'invoke_agent a' has a bad id, time or number" in refusal(tmp_path, traces)


@contextmanager
def endpoint(status):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            if (self.path, self.headers["x-key"]) == ("/v1/traces", "open-sesame"):
                spans.extend(
                    span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans
                )
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


@pytest.mark.slow
def test_a_run_sends_its_traces_as_it_goes_and_again_on_request(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=open-sesame")
    with endpoint(200) as (url, spans):
        done = command("run", copy_of_shop(tmp_path), "--trials", 1, "--out", tmp_path / "run", "--otlp-endpoint", url)
        live = sorted(span.span_id for span in spans)
        faults = {a.value.string_value for span in spans for a in span.attributes if a.key == "seatrial.fault"}
        spans.clear()
        assert (done.code, command("export", tmp_path / "run", "--otlp-endpoint", url).code) == (0, 0)
    assert len(set(live)) == sum(1 + len(episode.steps) for episode in Run(tmp_path / "run").episodes())
    assert sorted(span.span_id for span in spans) == live
    assert "timeout" in faults


@pytest.mark.slow
@pytest.mark.parametrize("status", [401, 503])
def test_an_endpoint_that_fails_doesnt_change_the_run(tmp_path, monkeypatch, status):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1")
    with endpoint(status) as (url, _):
        done = command("run", copy_of_shop(tmp_path), "--trials", 1, "--out", tmp_path / "run", "--otlp-endpoint", url)
        again = command("export", tmp_path / "run", "--otlp-endpoint", url)
    assert (done.code, again.code) == (0, 4)
    assert f"18 of 18 traces didn't reach {url}/v1/traces" in done.err
    assert Run(tmp_path / "run").report()["episodes"]["scored"] == 18
