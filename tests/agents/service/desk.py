"""A support desk as it might be deployed. It knows nothing of Seatrial, and reads its configuration once."""

import http.client
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit
from urllib.request import urlopen

SHOP = os.environ.get("SHOP_URL")
TOOLS = os.environ.get("TOOLS_URL")
print("starting", os.getpid(), flush=True)
time.sleep(float(os.environ.get("WARM_UP", 0)))
if SHOP:
    connection = http.client.HTTPConnection(urlsplit(SHOP).netloc)  # one for its whole life
    connection.request("GET", "/orders/A1")
    connection.getresponse().read()
if TOOLS:
    NAMES = [tool["name"] for tool in json.load(urlopen(TOOLS))]


def refund(session):
    key = {"Idempotency-Key": session} if os.environ.get("KEYED") else {}
    try:
        connection.request("POST", "/refunds", json.dumps({"order": "A1"}), {"Content-Type": "application/json"} | key)
        connection.getresponse().read()
    except OSError:
        connection.close()
        refund(session)


class Desk(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer("ok", 200 if self.path == "/health" else 404)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if asked["message"] == "die":
            os._exit(1)
        if asked["message"] == "hang":
            time.sleep(60)
        if SHOP:
            refund(asked["session"])
        if TOOLS:
            name = NAMES.pop()  # a call that fails leaves it without the tool for good, as a dead session would
            urlopen(f"{TOOLS}/{name}", b"{}").close()
            NAMES.append(name)
        self.answer({"reply": f"Refunded by {os.getpid()}."})

    def answer(self, value, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Desk).serve_forever()
