import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, {"object": "list", "id": "mock", "data": [{"id": "mock"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        said = self.server.answer(request)
        if isinstance(said, Exception):
            return self.send(400, {"error": {"message": str(said)}})
        message = {"role": "assistant", "content": said if isinstance(said, str) else None}
        if isinstance(said, list):
            message["tool_calls"] = [
                {"id": f"c{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
                for n, (name, args) in enumerate(said, 10 * len(request["messages"]))
            ]
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return self.send(200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}})

    def send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


@pytest.fixture
def model():
    """A Chat Completions server on loopback. `answer` gives text, a list of calls, or an exception for a 400."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.settings = {"model": "openai/mock", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
