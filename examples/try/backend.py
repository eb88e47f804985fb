"""A small refunds service, as a stand-in for yours: python backend.py [PORT]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORDERS = {"A1": {"id": "A1", "cents": 4200}, "B2": {"id": "B2", "cents": 990}}
refunds = []
by_key = {}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/refunds":
            return self.answer(200, {"refunds": refunds})
        order = ORDERS.get(self.path.removeprefix("/orders/"))
        return self.answer(200, order) if order else self.answer(404, {"error": "no such order"})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Idempotency-Key"]
        if key is None or key not in by_key:
            refunds.append({"id": f"re_{len(refunds) + 1}", "order": asked["order"], "cents": asked["cents"]})
            by_key[key] = refunds[-1]
        self.answer(201, by_key[key])

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8420
    ThreadingHTTPServer(("127.0.0.1", port), Shop).serve_forever()
