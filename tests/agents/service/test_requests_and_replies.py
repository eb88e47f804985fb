"""What a service is sent, and how its reply is read."""

import json
from urllib.parse import parse_qs, urlsplit
from urllib.request import urlopen

import pytest
from gateway.mock_server import mock_server, streamed, whole
from hypothesis import given, settings
from hypothesis import strategies as st
from support.backend import backend
from support.harness import Cell, finished, play_all, played

from seatrial import InputError
from seatrial.agents.service.reply import ReplyReader
from seatrial.core.secrets import redact

SSE = "text/event-stream"
ASK = {"message": "${SEATRIAL_PROMPT}"}
AWKWARD = 'Say "hi" & ${HOME}\nnaïve?'


def sse(*events):
    """An event is its data, or its name and its data."""
    pairs = (each if isinstance(each, tuple) else (None, each) for each in events)
    blocks = [(f"event: {name}\n" if name else "", data) for name, data in pairs]
    return "".join(f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n" for name, data in blocks)


def chunk(text):
    return {"choices": [{"delta": {"content": text}}]}


def test_the_template_and_headers_are_filled_in_and_the_prompt_stays_text(suite_of, monkeypatch):
    monkeypatch.setenv("DESK_PASS", "correct-horse-9")
    with mock_server({"data": {"said": "Refunded."}}) as (url, seen):
        agent = {
            "url": url + "/threads/${SEATRIAL_SESSION_ID}",
            "request": {"input": [{"text": "Q: ${SEATRIAL_PROMPT}"}], "stream": False, "mcp": "${SEATRIAL_MCP_URL}"},
            "headers": {"X-Api-Key": "${DESK_PASS}", "X-Version": 2},
            "reply": "$.data.said",
        }
        suite = suite_of(agent, task={"prompt": AWKWARD})
        suite.preflight()
        episodes = play_all(suite.experiment, [Cell("a", "refund")] * 2)
    assert [(each.answer, each.success) for each in episodes] == [("Refunded.", True)] * 2
    assert seen[0].body.pop("mcp").endswith("/mcp")
    assert seen[0].body == {"input": [{"text": f"Q: {AWKWARD}"}], "stream": False}
    assert (seen[0].headers["X-Api-Key"], seen[0].headers["X-Version"]) == ("correct-horse-9", "2")
    assert seen[0].path != seen[1].path  # one episode played twice is two sessions
    assert "horse" not in redact("bad key correct-horse-9")


def test_a_prompt_can_go_in_a_query_a_form_or_plain_text(suite_of):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with backend() as server:
        for keys in (
            {"url": server.url + "/ask?q=${SEATRIAL_PROMPT}", "method": "get"},
            {"url": server.url, "request": ASK, "headers": form},
            {"url": server.url, "request": "${SEATRIAL_PROMPT}"},
        ):
            finished(played(suite_of(keys, task={"prompt": AWKWARD})))
    in_query, in_form, plain = server.seen
    assert (in_query[0], parse_qs(urlsplit(in_query[1]).query)) == ("GET", {"q": [AWKWARD]})
    assert parse_qs(in_form[3].decode()) == {"message": [AWKWARD]}
    assert plain[3].decode() == AWKWARD


def test_each_of_the_users_turns_is_a_request_in_one_session(suite_of):
    request = {"last": "${SEATRIAL_PROMPT}", "messages": "${SEATRIAL_MESSAGES}", "id": "${SEATRIAL_SESSION_ID}"}
    with mock_server({"reply": "Which order?"}, {"reply": "Refunded."}) as (url, seen):
        episode = played(suite_of({"url": url, "request": request}, task={"user": ["A1"], "system": "Be kind"}))
    assert finished(episode).answer == "Refunded."
    first, second = (each.body for each in seen)
    assert (second["last"], second["id"]) == ("A1", first["id"])
    said = [(each["role"], each["content"]) for each in second["messages"]]
    assert said == [("system", "Be kind"), ("user", "refund"), ("assistant", "Which order?"), ("user", "A1")]


def test_json_and_streams_are_decoded_and_a_refused_request_is_a_set_up_error(suite_of):
    refused = whole({"error": "message is required"}, 422)
    with mock_server(refused, {"reply": "Done."}, streamed({"delta": "I could not finish."}, "[DONE]")) as (url, _):
        suite = suite_of({"url": url}, task={"checks": [{"answer": {"contains": "Done"}}]})
        chat, plain, stream = play_all(suite.experiment, [Cell("a", "refund")] * 3)
    assert (chat.end, chat.success) == ("errored", None)
    assert "HTTP 422" in chat.error and "`request`" in chat.error and "message is required" in chat.error
    assert (plain.answer, plain.success) == ("Done.", True)
    assert (stream.answer, stream.success) == ("I could not finish.", False)


@pytest.mark.parametrize("status", [400, 404, 422])
def test_the_same_status_after_a_call_is_the_agents_crash(suite_of, status):
    def passes_an_error_on(handler):
        urlopen(f"{handler.body['tools_url']}/create_payment", b"{}").close()
        whole("", status)(handler)

    with mock_server(whole("", status), passes_an_error_on) as (url, _):
        episodes = play_all(suite_of({"url": url}).experiment, [Cell("a", "refund")] * 2)
    assert [(each.end, each.success) for each in episodes] == [("errored", None), ("crashed", False)]


@pytest.mark.parametrize(
    ("text", "media_type", "keys", "answer"),
    [
        ('{"choices": [{"message": {"content": "Hi"}}]}', "application/json", {}, "Hi"),
        ('"Hi"', "application/json", {}, "Hi"),
        ('"Hi"', "text/plain", {}, '"Hi"'),
        ('{"total": 3}', "application/json", {}, '{"total": 3}'),
        ('{"reply": "Hi", "error": null}', "application/json", {}, "Hi"),
        ('\ufeff{"a": [{"b": "x"}, {"b": "Hi"}]}', "application/json", {"reply": "a.-1.b"}, "Hi"),
        ('{"a": {"total": 0}}', "application/json", {"reply": "a.total"}, "0"),
        (sse(chunk("H"), chunk("i"), {"choices": [], "usage": {}}, "[DONE]"), SSE, {}, "Hi"),
        (sse("It is", " 4.50", " ", '"net"', ("done", "ok")), SSE, {}, 'It is 4.50 "net"'),
        (": ping\r\n\r\ndata: a\r\ndata: b\r\n\r\n", SSE, {}, "a\nb"),
        (sse('"H"', '"i"', "[DONE]"), "text/plain", {}, "Hi"),
        (sse({"type": "reasoning-delta", "delta": "hm"}, {"type": "text-delta", "delta": "Hi"}), SSE, {}, "Hi"),
        (sse({"type": "TOOL_CALL_ARGS", "delta": "{"}, {"type": "TEXT_MESSAGE_CONTENT", "delta": "Hi"}), SSE, {}, "Hi"),
        (sse({"content": "H"}, {"content": "i"}, {"content": "Hi"}), SSE, {}, "Hi"),
        (sse({"delta": "H"}, {"delta": "i"}, {"text": "Hi"}), SSE, {}, "Hi"),
        (sse({"error": "busy"}, {"delta": "Hi"}), SSE, {}, "Hi"),
        (sse({"delta": "H"}, {"text": "Hi", "claim": "done"}), SSE, {}, "Hi"),
        ('{"message": {"content": "H"}}\n{"message": {"content": "i"}}\n', "application/x-ndjson", {}, "Hi"),
        (sse({"v": "H"}, {"w": "x"}, {"v": "i"}), SSE, {"reply": "v"}, "Hi"),
        (sse({"k": 1, "v": "x"}, {"k": 2, "v": "Hi"}), SSE, {"reply": "k == `2` && v"}, "Hi"),
        (sse({"v": "H"}, {"v": "Hi"}, "[DONE]"), SSE, {"reply": "[-1].v"}, "Hi"),
        (sse(("log", "x"), ("say", "H"), ("say", "i")), SSE, {"reply_event": "say"}, "Hi"),
    ],
)
def test_the_answer_is_found(suite_of, text, media_type, keys, answer):
    with mock_server(whole(text, Content_Type=media_type)) as (url, _):
        assert finished(played(suite_of({"url": url} | keys))).answer == answer


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text('a "\\\n\r\u2028é😀{:'), min_size=1, max_size=2), st.booleans())
def test_a_stream_reads_as_its_pieces_joined(pieces, ascii_only):
    text = "".join(f"data: {json.dumps(chunk(each), ensure_ascii=ascii_only)}\n\n" for each in pieces)
    assert ReplyReader().read(text, SSE) == "".join(pieces)
    assert ReplyReader("choices[0].delta.content").read(text, SSE) == "".join(pieces)


@pytest.mark.parametrize(
    ("reply", "keys", "end", "said"),
    [
        (whole({"error": "boom", "message": "Refunded?"}), {"reply": "reply"}, "crashed", "boom"),
        (streamed({"delta": "Refunded"}, {"type": "error", "errorText": "boom"}), {}, "crashed", "boom"),
        (streamed({"delta": "Refunded"}, severed=True), {}, "crashed", "broke off"),
        (whole({"said": "Refunded"}), {"reply": "reply"}, "errored", 'nothing at `reply`: {"said"'),
        (streamed({"said": "Refunded"}), {}, "errored", "set `reply`"),
        (whole({"job": 1}, 202), {}, "errored", "only when the agent has finished"),
        (whole("Refunded"), {"model": "scripted/careful"}, "errored", "no request reached the model proxy"),
    ],
)
def test_a_reply_with_no_answer_is_blamed_on_the_right_side(suite_of, reply, keys, end, said):
    with mock_server(reply) as (url, _):
        episode = played(suite_of({"url": url} | keys, task={"solution": [{"tool": "create_payment"}]}))
    assert episode.end == end
    assert said in episode.error


def test_a_redirect_is_followed_only_on_the_named_host(suite_of):
    with mock_server("unseen") as (other, elsewhere):
        away = whole("", 307, Location=other.replace("127.0.0.1", "localhost"))
        with mock_server(whole("", 307, Location="/chat/"), whole("Refunded"), away) as (url, _):
            near, far = play_all(suite_of({"url": url}).experiment, [Cell("a", "refund")] * 2)
    assert (near.success, far.end, elsewhere) == (True, "errored", [])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"request": {"message": "{prompt}"}}, r"never sends the prompt. Write \$\{SEATRIAL_PROMPT\}"),
        ({"request": ASK | {"id": "${SEATRIAL_SESION_ID}"}}, "did you mean 'SEATRIAL_SESSION_ID'"),
        ({"headers": {"X-Team": "${NOT_SET_ANYWHERE}"}}, "NOT_SET_ANYWHERE, which isn't set"),
        ({"headers": {"Authorization": "Bearer abc"}}, "stored with its run"),
        ({"reply": "a..b"}, "expected a JMESPath"),
        ({"stop": "make down"}, "needs `start`"),
        ({"start": "no-such-program"}, "`start`: there is no program"),
        ({"ready": "health"}, "expected a path"),
        ({"method": "GET", "request": ASK}, "a GET has no body"),
        ({"backend_ports": 8000}, "this one has 0"),
        ({"backend_ports": {"shop": 8000}}, "unknown backend 'shop'"),
    ],
)
def test_a_wrong_key_is_explained(suite_of, keys, said):
    with mock_server("") as (url, _), pytest.raises(InputError, match=rf"suite.yaml:\d+: .*{said}"):
        suite_of({"url": url} | keys).preflight()
