"""A loopback server that speaks for OpenAI, Azure, Anthropic and Ollama, and says what a test tells it to."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

MODELS = ("gpt-4o-mini", "claude-haiku-4-5", "small")


@dataclass
class Says:
    """A model's reply. Each call is a name and its arguments."""

    calls: list = field(default_factory=list)
    text: str = ""
    cut: bool = False
    counted: bool = True  # 700 uncached tokens in, 300 cached, and 50 out


@dataclass
class Raw:
    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "it failed"}})
    headers: dict = field(default_factory=dict)


HANG, DROP = object(), object()


def calls(tool, **args):
    return Says([(tool, args)])


def finishes(answer="Paid.", claim="done", **more):
    return calls("finish", answer=answer, claim=claim, **more)


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls is not None:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.answer = None  # a function of the request's body
        self.key = None
        self.abilities = ["completion", "tools"]
        self.chats, self.paths, self.headers = [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def plays(self, *replies):
        """In order; the last one repeats."""
        left = list(replies)
        self.answer = lambda body: left.pop(0) if len(left) > 1 else left[0]

    def agent(self, provider="openai", **settings):
        return {
            "openai": {"model": "openai/small", "base_url": f"{self.url}/v1"},
            "responses": {"model": "openai/small", "base_url": f"{self.url}/v1", "api": "responses"},
            "azure": {"model": "openai/my-deployment", "base_url": self.url, "api_version": "2024-10-21"},
            "anthropic": {"model": "anthropic/small", "base_url": self.url},
            "ollama": {"model": "ollama/small", "base_url": self.url},
        }[provider] | settings

    def handle_error(self, request, client_address):
        """A client that timed out has hung up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "{}")
        given = self.headers.get("api-key") or self.headers.get("x-api-key") or self.headers.get("Authorization", "")
        if server.key and given.removeprefix("Bearer ") != server.key:
            return self._send(Raw(401, {"error": {"message": f"Incorrect API key provided: {given}"}}))
        if path in ("/v1/models", "/openai/models"):
            return self._send(Raw(200, {"data": [{"id": name} for name in MODELS]}))
        if path == "/api/tags":
            return self._send(Raw(200, {"models": [{"name": f"{name}:latest"} for name in MODELS]}))
        if path == "/api/show" and body["model"] in MODELS:
            return self._send(Raw(200, {"capabilities": server.abilities}))
        shape = _SHAPES.get(path.removeprefix("/openai/deployments/my-deployment").removeprefix("/v1"))
        if shape is None:
            return self._send(Raw(404, {"error": "not found"}))
        server.chats.append(body)
        server.paths.append(self.path)
        server.headers.append(self.headers)
        reply = server.answer(body)
        if reply is HANG:
            server.closing.wait(60)
        if reply is HANG or reply is DROP:
            return None
        return self._send(
            reply if isinstance(reply, Raw) else Raw(200, shape(reply, len(body.get("messages") or body["input"])))
        )

    do_POST = do_GET

    def _send(self, raw):
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _chat(says, turn):
    made = [
        {"id": f"c{turn}_{n}", "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)}}
        for n, (name, a) in enumerate(says.calls)
    ]
    choice = {"message": {"content": says.text, "tool_calls": made}, "finish_reason": "length" if says.cut else "stop"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 300}}
    return {"model": "gpt-4o-mini", "choices": [choice], "usage": usage if says.counted else None}


def _message(says, turn):
    blocks = [{"type": "text", "text": says.text}] if says.text else []
    blocks += [
        {"type": "tool_use", "id": f"c{turn}_{n}", "name": c[0], "input": c[1]} for n, c in enumerate(says.calls)
    ]
    usage = {"input_tokens": 600, "cache_creation_input_tokens": 100, "cache_read_input_tokens": 300}
    usage = usage | {"output_tokens": 50} if says.counted else None
    return {"content": blocks, "stop_reason": "max_tokens" if says.cut else "end_turn", "usage": usage}


def _response(says, turn):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": says.text}]}]
    output += [
        {"type": "function_call", "call_id": f"c{turn}_{n}", "name": name, "arguments": json.dumps(args)}
        for n, (name, args) in enumerate(says.calls)
    ]
    usage = {"input_tokens": 1000, "output_tokens": 50, "input_tokens_details": {"cached_tokens": 300}}
    return {"output": output, "status": "incomplete" if says.cut else "completed", "usage": usage}


def _ollama(says, turn):
    made = [{"function": {"name": name, "arguments": args}} for name, args in says.calls]
    reply = {"message": {"content": says.text, "tool_calls": made}, "done_reason": "length" if says.cut else "stop"}
    return reply | ({"prompt_eval_count": 1000, "eval_count": 50} if says.counted else {})


_SHAPES = {"/chat/completions": _chat, "/responses": _response, "/messages": _message, "/api/chat": _ollama}
