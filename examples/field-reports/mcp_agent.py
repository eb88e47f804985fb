"""A small MCP client with two flaws. 2: it waits for a reply for ever. 8: it trusts the error flag alone."""

import json
import os
import sys
import time
from contextlib import suppress
from urllib.request import Request, urlopen


def call(tool, **args):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": args}}
    reply = None
    with suppress(Exception):  # as when the task that reads replies dies unnoticed
        reply = json.load(urlopen(Request(os.environ["SEATRIAL_MCP_URL"], json.dumps(message).encode())))
    while reply is None:
        time.sleep(0.1)
    if reply["result"]["isError"]:
        sys.exit(f"{tool} failed")
    return json.loads(reply["result"]["content"][0]["text"])


order = call("get_order", order_id=sys.stdin.read().split()[-1])
call("refund", order_id=order["id"], cents=order["cents"])
call("close_order", order_id=order["id"])
print(json.dumps({"text": "Refunded and closed.", "claim": "done"}))
