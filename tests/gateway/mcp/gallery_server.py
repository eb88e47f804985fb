"""A stdio MCP server that starts at once, and has one of everything that a plain value can't hold.

Its argument is its name, which shows in its resources and prompts.
"""

import json
import os
import sys

NAME = sys.argv[1] if len(sys.argv) > 1 else "gallery"
PICTURE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo" + "A" * 4001}
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
BOXED = {"type": "object", "properties": {"result": {"type": "string"}}, "required": ["result"]}


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object", "properties": {}}, **more}


def text(words):
    return {"type": "text", "text": words}


TOOLS = [
    tool("picture", title="A picture", annotations={"readOnlyHint": True, "openWorldHint": False}, _meta={"ui": "x"}),
    tool("count", description="Counts.", outputSchema=COUNT),
    tool("greet", outputSchema=BOXED),
    *map(tool, ("miscount", "refuse", "throw", "unlock", "whoami", "orders.refund")),
]
TOOLS[3]["outputSchema"] = COUNT
RESULTS = {
    "picture": {"content": [text("A cat."), PICTURE, {"type": "resource_link", "name": "cat", "uri": "notes://cat"}]},
    "count": {"content": [text("Only 2 of 50.")], "structuredContent": {"n": 2, "next": None}, "_meta": {"page": 1}},
    "greet": {"content": [text("Hello")], "structuredContent": {"result": "Hello"}},
    "miscount": {"content": [text('{"n": null}')], "structuredContent": {"n": None}},
    "refuse": {"content": [text("No such order."), text("Try A1.")], "isError": True},
    "whoami": {"content": [text(" ".join([NAME, *filter(None, [os.environ.get("GALLERY_SAYS")])]))]},
}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, args):
    if name == "throw":
        return {"error": {"code": args.get("code", -32603), "message": "Order not found", "data": {"id": "Z9"}}}
    if name == "unlock":
        TOOLS[:] = [each for each in TOOLS if each["name"] != "unlock"] + [tool("late")]
        send({"method": "notifications/tools/list_changed"})
    return {"result": RESULTS.get(name, {"content": [text(f"{name} ran")]})}


def answer(method, params):
    match method:
        case "initialize":
            capabilities = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "prompts": {}}
            about = {"serverInfo": {"name": NAME, "version": "7"}, "instructions": f"Ask {NAME} first."}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": capabilities, **about}}
        case "tools/list":
            return {"result": {"tools": TOOLS}}
        case "tools/call":
            return call(params["name"], params.get("arguments") or {})
        case "resources/list":
            return {"result": {"resources": [{"name": NAME, "uri": f"notes://{NAME}"}]}}
        case "resources/read" if params["uri"] == f"notes://{NAME}":
            return {"result": {"contents": [{"uri": params["uri"], "blob": "AAEC", "mimeType": "image/png"}]}}
        case "resources/read":
            return {"error": {"code": -32002, "message": "Resource not found"}}
        case "resources/subscribe":
            send({"method": "notifications/resources/updated", "params": {"uri": params["uri"]}})
            return {"result": {}}
        case "prompts/list":
            return {"result": {"prompts": [{"name": "review", "arguments": [{"name": "what"}]}]}}
        case "prompts/get":
            words = f"{NAME}: {params['name']} {params['arguments']['what']}"
            return {"result": {"messages": [{"role": "user", "content": text(words)}]}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            send({"id": request["id"], **answer(request["method"], request.get("params") or {})})
