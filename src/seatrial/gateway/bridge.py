"""MCP on standard input and output, for clients that can only start a server: each line goes to the gateway.

It starts once an episode, often with a bare environment, so it runs as a file and needs only the standard library.
"""

import json
import os
import sys
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from urllib.parse import urlsplit

_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_writing = threading.Lock()


def command(mcp_url: str) -> list[str]:
    """What an MCP client starts."""
    return [sys.executable, "-I", "-S", __file__, mcp_url]


def bridge(url: str) -> None:
    calls = []
    for line in sys.stdin.buffer:
        if not line.strip():
            continue
        method = _method(line)
        thread = threading.Thread(target=_relay, args=(url, line), daemon=True)  # a call that hangs holds up no other
        thread.start()
        if method == "notifications/initialized":
            threading.Thread(target=_listen, args=(url,), daemon=True).start()
        elif method != "subscriptions/listen":
            calls.append(thread)
    for thread in calls:
        thread.join(timeout=2)


def _method(line: bytes) -> object:
    try:
        return json.loads(line)["method"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def _listen(url: str) -> None:
    """Passes on the server's notifications, if it has any."""
    address = urlsplit(url)
    with suppress(OSError, HTTPException), closing(HTTPConnection(address.netloc)) as connection:
        connection.request("GET", address.path, headers=_HEADERS)
        _pass_on_events(connection.getresponse())


def _pass_on_events(response: HTTPResponse) -> None:
    for line in response:
        if line.startswith(b"data: "):
            _write(line.removeprefix(b"data: ").strip())


def _write(message: bytes) -> None:
    with _writing:
        sys.stdout.buffer.write(message + b"\n")
        sys.stdout.buffer.flush()


def _relay(url: str, line: bytes) -> None:
    address = urlsplit(url)
    try:
        with closing(HTTPConnection(address.netloc)) as connection:
            connection.request("POST", address.path, line, _HEADERS)
            response = connection.getresponse()
            if _method(line) == "subscriptions/listen" and response.status == 200:
                _pass_on_events(response)
                return
            body = response.read()
    except (OSError, HTTPException) as error:
        # What a dropped connection is to a client over HTTP, a server's death is to one over a pipe.
        print(f"seatrial bridge: the connection to the gateway was lost: {error!r}", file=sys.stderr, flush=True)
        os._exit(1)
    if response.status >= 400:
        body = _as_rpc_error(line, response.status, body)
    if body:
        _write(body)


def _as_rpc_error(line: bytes, status: int, body: bytes) -> bytes:
    """A pipe has no statuses, and the client waits for an answer that bears its request's id."""
    try:
        number = json.loads(line)["id"]
    except KeyError:
        return b""
    except (ValueError, TypeError, RecursionError):
        number = None
    try:
        said = json.loads(body)
    except ValueError:
        said = {"error": body.decode(errors="replace")}
    error = said["error"] if "jsonrpc" in said else {"code": -32603, "message": f"HTTP {status}", "data": said}
    return json.dumps({"jsonrpc": "2.0", "id": number, "error": error}).encode()


if __name__ == "__main__":
    bridge(sys.argv[1])
