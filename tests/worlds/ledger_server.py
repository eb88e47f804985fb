"""A small MCP server that starts at once and can misbehave. Run it for stdio, or serve `answer` over HTTP."""

import json
import os
import sys
import time
from pathlib import Path

NO_ARGUMENTS = {"type": "object", "properties": {}}
PAY = {"type": "object", "properties": {"cents": {"type": "integer"}, "note": {"type": "string", "default": ""}}}
PAGES = [
    [
        {"name": "pay", "description": "Pays.", "inputSchema": PAY, "annotations": {"readOnlyHint": False}},
        {"name": "total", "inputSchema": NO_ARGUMENTS, "annotations": {"readOnlyHint": True}},
    ],
    [
        {"name": name, "inputSchema": NO_ARGUMENTS}
        for name in ("wipe", "die", "hang", "quiet_error", "rpc_error", "note")
    ],
]


def text(value, is_error=False):
    return {"content": [{"type": "text", "text": value}], "isError": is_error}


def call(paid, name, args):
    if name == "pay":
        if args["cents"] < 0:
            return text("cents must be positive", is_error=True)
        paid.append(args["cents"])
        return text(json.dumps({"id": len(paid)}))
    if name == "total":
        return text(str(sum(paid))) | {"structuredContent": {"result": sum(paid)}}
    if name == "wipe":
        paid.clear()
    elif name == "die":
        print("the disk is on fire", file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "hang":
        time.sleep(2)
    elif name == "note":
        with Path("notes.txt").open("a") as notes:
            notes.write(os.environ["NOTE"])
    return text("Error: no such thing" if name == "quiet_error" else "ok")


def answer(paid, request):
    method, params = request["method"], request.get("params") or {}
    if method == "initialize":
        info = {"name": "ledger", "version": "1"}
        body = {"result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif method == "tools/list":
        body = {"result": {"tools": PAGES[1]} if params.get("cursor") else {"tools": PAGES[0], "nextCursor": "2"}}
    elif method != "tools/call":
        body = {"error": {"code": -32601, "message": "Method not found"}}
    elif params["name"] == "rpc_error":
        body = {"error": {"code": -32602, "message": "bad parameters"}}
    else:
        body = {"result": call(paid, params["name"], params.get("arguments") or {})}
    return {"jsonrpc": "2.0", "id": request["id"]} | body if "id" in request else None


if __name__ == "__main__":
    payments = []
    for line in sys.stdin:
        if reply := answer(payments, json.loads(line)):
            print(json.dumps(reply), flush=True)
