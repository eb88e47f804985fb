"""A refunds service on loopback, with a few routes that are awkward for a proxy."""

import gzip
import hashlib
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

BIG = bytes(range(256)) * (3 << 12)  # 3 MiB


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.server.seen.append((self.command, self.path, self.headers, self.body))
        name = urlsplit(self.path).path.split("/")[1]
        getattr(self, f"{self.command.lower()}_{name}", self.echo)()

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = handle_any

    def echo(self):
        self.answer({"headers": dict(self.headers), "digest": hashlib.sha256(self.body).hexdigest()})

    def get_orders(self):
        self.answer({"id": self.path.rpartition("/")[2], "cents": 4200})

    def get_refunds(self):
        self.answer({"refunds": self.server.refunds})

    def post_refunds(self):
        server = self.server
        key = self.headers["Idempotency-Key"]
        if key is None or key not in server.by_key:
            server.made += 1
            server.refunds.append({"id": f"re_{server.made}", **json.loads(self.body)})
            server.by_key[key] = server.refunds[-1]
        self.answer(server.by_key[key], 201)

    def post_slowly(self):
        assert self.server.may_go_on.wait(60)
        self.post_refunds()

    def get_gzip(self):
        self.answer(gzip.compress(b'{"zipped": true}'), Content_Encoding="gzip")

    def get_big(self):
        self.answer(BIG, Content_Type="application/octet-stream")

    def get_many(self):
        self.answer({"items": list(range(500)), "text": "word " * 2000, "access_token": "a-token-in-a-reply"})

    def get_books(self):
        start = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
        books = [{"id": number} for number in range(start, min(start + 4, 10))]
        self.answer({"books": books, "next_cursor": str(start + 4) if start + 4 < 10 else None})

    def get_moved(self):
        self.answer(b"", 302, Location=f"{self.server.url}/echo", Set_Cookie="visit=1")

    def get_missing(self):
        self.answer({"error": "no such thing"}, 404)

    def put_hangup(self):
        self.close_connection = True

    def get_events(self):
        """The second event waits until the test has read the first."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"9\r\ndata: 1\n\n\r\n")
        assert self.server.may_go_on.wait(60)
        self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")

    def answer(self, value, status=200, **headers):
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"Content_Type": "application/json", "Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(text))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        pass  # clients hang up on it on purpose


@contextmanager
def backend(authority=None):
    """With a trustme authority, it speaks HTTPS."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests = []  # a handler for each, which is the same for requests on one connection
        server.seen = []
        server.refunds = []
        server.made = 0
        server.by_key = {}
        server.may_go_on = threading.Event()
        server.url = f"{'https://localhost' if authority else 'http://127.0.0.1'}:{server.server_port}"
        if authority is not None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
