"""One agent's logic, with three ways to its tools: in process, and as a command over HTTP or MCP."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import urlopen


def logic(prompt, call):
    """It tries again whenever `call` gives anything but a record."""

    def retrying(tool, **args):
        for _ in range(4):
            if isinstance(result := call(tool, args), dict) and "error" not in result:
                return result
        raise RuntimeError(f"{tool} failed")

    order = retrying("get_order", order_id=prompt.split()[-1])
    retrying("refund", order_id=order["id"], cents=order["cents"])
    retrying("close_order", order_id=order["id"])
    return {"text": "Refunded.", "claim": "done", "confidence": 0.5}


def in_process(env):
    from seatrial import Answer, ToolError

    def call(tool, args):
        try:
            return env.call_sync(tool, args)
        except ToolError:
            return None

    return Answer(**logic(env.prompt, call))


def over_http(tool, args):
    try:
        return json.load(urlopen(f"{os.environ['SEATRIAL_TOOLS_URL']}/{tool}", json.dumps(args).encode()))
    except (HTTPError, ValueError):
        return None


def over_mcp(tool, args):
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": args}}
    result = json.load(urlopen(os.environ["SEATRIAL_MCP_URL"], json.dumps(message).encode()))["result"]
    return result.get("structuredContent")


if __name__ == "__main__":
    print(json.dumps(logic(sys.stdin.read(), globals()[sys.argv[1]])))
