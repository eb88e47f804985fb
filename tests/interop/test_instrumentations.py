"""Spans as real instrumentations emit them, and as trace viewers save them. write_spans.py made the files in spans/."""

import json
import os
import subprocess
from base64 import b64decode
from pathlib import Path

import pytest
from support.in_process import command
from support.logs import Imported, batch, refusal, saved, span, tool_span

from seatrial.core.trace import UNKNOWN_STATUS
from seatrial.interop.importing.records import Reading
from seatrial.production.monitor import arrivals
from seatrial.production.monitor.policy import Policy

SPANS = Path(__file__).with_name("spans")
REFUND = {"order_id": "A1", "cents": 4200}
CALLS = [("get_order", {"order_id": "Z9"}), ("get_order", {"order_id": "A1"}), ("refund", REFUND), ("refund", REFUND)]
FROM_SPANS = [404, 200, 503, 200]
FROM_MESSAGES = [404, UNKNOWN_STATUS, 503, UNKNOWN_STATUS]

# By file: its steps' statuses, whether it holds content, and whether a duplicate refund can be ruled out.
EXPECTED = {
    "openinference-langchain": (FROM_SPANS, True, True),
    "openinference-agents": ([500, 200, 500, 200], True, False),  # the SDK hides why a tool failed
    "openinference-openai": (FROM_MESSAGES, True, True),
    "openai-v2": ([], False, False),
    "openai-v2-no-parent": ([], False, False),
    "openai-v2-content": (FROM_MESSAGES, True, True),
    "openai-v2-content-no-parent": (FROM_MESSAGES, True, True),
    "openai-v2-events": (FROM_MESSAGES, True, True),
    "adk": ([400, 200, 400, 200], False, True),
    "adk-content": (FROM_SPANS, True, True),
    "adk-schema-1": (FROM_SPANS, True, True),
}
# The files that one process can write, by the variable that names its Python.
WRITERS = [
    (
        "SEATRIAL_SPAN_WRITER",
        "openai-v2 openai-v2-no-parent " + " ".join(name for name in EXPECTED if "inference" in name),
    ),
    ("SEATRIAL_SPAN_WRITER", "openai-v2-content openai-v2-content-no-parent"),
    ("SEATRIAL_SPAN_WRITER", "openai-v2-events"),
    *(("SEATRIAL_ADK_WRITER", name) for name in EXPECTED if name.startswith("adk")),
]


def check(folder, file, name):
    statuses, has_content, checked = EXPECTED[name]
    (episode,) = Imported(folder, file, "--writes", "refund").episodes
    assert [step.status for step in episode.steps] == statuses
    assert (episode.tokens, episode.findings, "duplicate_write" not in episode.unchecked) == (600, [], checked)
    if has_content:
        assert [(step.tool, step.args) for step in episode.steps] == CALLS
        assert (episode.prompt, episode.answer) == ("Refund order A1", "Refunded.")
        assert episode.steps[3].result == {"refund_id": 2}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_failed_refund_and_its_retry_are_one_episode_with_one_write(tmp_path, name):
    check(tmp_path, SPANS / f"{name}.jsonl", name)


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "names"), WRITERS)
def test_spans_that_the_real_libraries_emit_afresh(tmp_path, variable, names):
    if not (python := os.environ.get(variable)):
        pytest.skip(f"{variable} names no Python with the instrumentations; .ci/slow/logs.sh sets it")
    subprocess.run([python, SPANS.with_name("write_spans.py"), tmp_path, *names.split()], check=True, timeout=200)
    for name in names.split():
        check(tmp_path, tmp_path / f"{name}.jsonl", name)


def test_two_new_ids_are_a_duplicate_even_when_the_statuses_are_unknown(tmp_path):
    (episode,) = Imported(tmp_path, SPANS / "openai-v2-content-twice.jsonl", "--writes", "refund").episodes
    assert [(finding.kind, finding.step) for finding in episode.findings] == [("duplicate_write", 4)]


def chat(trace, at, sent, reply, **rest):
    return span(trace, 1, 0, "chat m", {"gen_ai.input.messages": sent, "gen_ai.output.messages": [reply]}, at, **rest)


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def one_call(trace, at, call_id, response):
    """The two requests of a run that pays once."""
    call = {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": "pay", "arguments": {}}]}
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}
    asked = says("user", "Pay")
    return [chat(trace, at, [asked], call), chat(trace + 1, at + 100, [asked, call, result], says("assistant", "Done"))]


def test_an_unknown_status_counts_as_neither_success_nor_failure(tmp_path):
    spans = [*one_call(10, 0, "a", "the card was declined"), *one_call(20, 1000, "b", {"error": "declined"})]
    outcomes = saved(tmp_path / "b.csv", f"trace_id,task_id,success\n{10:032x},t,yes\n{20:032x},t,no\n")
    run = Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(*spans)]), "--outcomes", outcomes)
    step = run.episodes[0].steps[0]
    assert (step.ok, step.landed, run.episodes[1].steps[0].status) == (False, False, 400)
    assert "(status unknown)" in command("show", run.path, run.episodes[0].episode_id).out

    rows = [{"task_id": "t", "success": success, "actions": ["pay"]} for success in (True, False)]
    only_names = Imported(tmp_path, saved(tmp_path / "c.jsonl", rows)).metrics()
    known = {name for name, value in run.metrics().items() if value is not None and only_names[name] is None}
    assert all("latency" in name or "res" in name for name in known), known


@pytest.mark.parametrize("ids", [("a", "b"), ("same", "same")])
def test_parentless_runs_of_one_prompt_stay_apart_when_they_interleave(tmp_path, ids):
    spans = [*one_call(10, 0, ids[0], "first"), *one_call(20, 5, ids[1], "second")]
    run = Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(each) for each in reversed(spans)]))
    assert [[step.shown for step in episode.steps] for episode in run.episodes] == [["first"], ["second"]]


def test_requests_with_no_messages_are_joined_only_when_their_times_leave_no_doubt(tmp_path):
    def requests(*starts):
        reasons = [{"gen_ai.response.finish_reasons": [reason]} for reason in ("tool_calls", "stop") * 2]
        spans = [span(n + 1, 1, 0, "chat m", reasons[n], at) for n, at in enumerate(starts)]
        return Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(*spans)]))

    assert len(requests(0, 30, 60, 90).episodes) == 2
    assert len(requests(0, 3000, 3030, 3060).episodes) == 3
    assert "overlap in time" in (mixed := requests(0, 5, 10, 15)).said
    assert len(mixed.episodes) == 4


def test_the_monitor_sees_a_parentless_run_once(monkeypatch):
    file = SPANS / "openai-v2-content-no-parent.jsonl"
    monkeypatch.setattr(arrivals, "lines", lambda path: iter([arrivals.Line(file.read_bytes(), path, 1)]))
    (seen,) = arrivals.live(file, Policy(writes=["refund"]), Reading(), pytest.fail)
    assert (seen.wrote, seen.duplicated) == (True, False)


def test_an_incident_is_drafted_from_messages_alone(tmp_path):
    done = command("incident", SPANS / "openai-v2-content.jsonl", "--writes", "refund", "--out", tmp_path)
    assert "can't show whether refund succeeded" in done.err
    assert "kind: unavailable" in (tmp_path / "suite.yaml").read_text()
    assert "refund_id: 2" in (tmp_path / "recording.yaml").read_text()


def test_adks_span_for_merged_calls_and_a_lone_embedding_are_left_out(tmp_path):
    merged = span(1, 3, 1, "execute_tool (merged)", {"gen_ai.tool.name": "(merged tools)"})
    embedding = span(2, 1, 0, "embeddings m", {"gen_ai.operation.name": "embeddings"})
    spans = [span(1, 1, 0, "invoke_agent a"), tool_span(1, 2, "pay", {}), merged, embedding]
    (episode,) = Imported(tmp_path, saved(tmp_path / "a.jsonl", [batch(*spans)])).episodes
    assert [step.tool for step in episode.steps] == ["pay"]


def test_what_a_real_jaeger_gives_for_an_adk_trace(tmp_path):
    """From the query API of Jaeger 1.31, which had been sent the spans of adk-schema-1."""
    check(tmp_path, SPANS / "adk-from-jaeger.json", "adk-schema-1")


def spans_of(document):
    return [each for scope in document["resourceSpans"][0]["scopeSpans"] for each in scope["spans"]]


def in_hex(identifier):
    return b64decode(identifier).hex()


def as_grafana(document):
    """Grafana writes hex ids, and times and codes as JavaScript's numbers."""
    spans = [
        each
        | {name: in_hex(each.get(name, "AAAAAAAAAAA=")) for name in ("traceId", "spanId", "parentSpanId")}
        | {name: float(each[name]) for name in ("startTimeUnixNano", "endTimeUnixNano")}
        | {"status": {"code": 2 if each["status"] else 0, "message": each["status"].get("message", "")}}
        for each in spans_of(document)
    ]
    return {"batches": [{"resource": {"attributes": []}, "instrumentationLibrarySpans": [{"spans": spans}]}]}


VIEWERS = {
    "one jaeger trace": lambda _: json.loads((SPANS / "adk-from-jaeger.json").read_text())["data"][0],
    "jaeger api v3": lambda document: {"result": document},
    "grafana": as_grafana,
    "tempo api": lambda document: {"batches": document["resourceSpans"]},
    "tempo api v2": lambda document: {"trace": document, "metrics": {}},
}


@pytest.mark.parametrize("viewer", VIEWERS)
def test_a_viewers_download_of_an_adk_trace(tmp_path, viewer):
    download = VIEWERS[viewer](json.loads((SPANS / "adk-schema-1.jsonl").read_text()))
    check(tmp_path, saved(tmp_path / "trace.json", json.dumps(download, indent=2)), "adk-schema-1")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ([{"traceId": "a", "id": "b", "localEndpoint": {}, "tags": {}}], "this looks like Zipkin spans"),
        ([{"run_type": "chain", "inputs": {}, "error": None}], "this looks like LangSmith runs"),
        ({"name": "x", "context": {}, "start_time": "", "resource": {}}, "OpenTelemetry's console exporter"),
        ({"data": [{"a": 1}], "page": 1}, "Its first record has the keys data, page"),
    ],
)
def test_json_that_is_refused_is_named(tmp_path, content, said):
    message = refusal(tmp_path, saved(tmp_path / "a.json", json.dumps(content)))
    assert said in message
    assert "otlp, jsonl, csv, jaeger, tempo" in message
