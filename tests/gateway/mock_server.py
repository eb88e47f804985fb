"""A loopback server that gives prepared replies, standing in for a provider or an agent's service."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def mock_server(*replies):
    """A reply is a JSON value, or a function of the handler. The last one repeats."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.body = json.loads(raw or "null")
            seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=self.body))
            reply = replies[min(len(seen), len(replies)) - 1]
            (reply if callable(reply) else whole(reply))(self)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def whole(value, status=200, **headers):
    def reply(handler):
        body = (value if isinstance(value, str) else json.dumps(value)).encode()
        handler.send_response(status)
        for name, text in {"Content_Type": "application/json", "Content_Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), str(text))
        handler.end_headers()
        handler.wfile.write(body)

    return reply


def streamed(*events, severed=False):
    """An event that is a function is called in its turn, to hold the stream up."""

    def reply(handler):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        for event in events:
            if callable(event):
                event()
                continue
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        handler.wfile.write(b"" if severed else b"0\r\n\r\n")
        handler.close_connection = severed

    return reply


@contextmanager
def nobody_there():
    """A port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
