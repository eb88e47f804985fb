"""How much latency the model proxy adds to a request, over calling the same server directly.

    python benchmarks/proxy/run.py [--requests 1000]

The server answers at once, from a process of its own. The client is a command agent in a real run, so each proxied
request is parsed, recorded, journalled and counted. It sends direct and proxied requests in turns, on kept-alive
connections, so that both meet the same load.
"""

import argparse
import json
import os
import platform
import socket
import subprocess
import sys
import tempfile
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter
from urllib.parse import urlsplit

SHOP = Path(__file__).resolve().parents[2] / "examples/shop"
WARM_UP = 20
PATHS = ("chat/completions", "responses", "messages")
CASES = [(path, stream, 2) for path in PATHS for stream in (False, True)] + [("chat/completions", False, 100)]


def serve(listener: socket.socket) -> None:
    from aiohttp import web

    from seatrial.core.model import ModelReply, Usage
    from seatrial.models.codecs.chat import Chat
    from seatrial.models.codecs.messages import Messages
    from seatrial.models.codecs.responses import Responses

    reply, prepared = ModelReply("The refund is on its way. " * 12, usage=Usage(500, 0, 0, 80)), {}
    for path, wire in zip(PATHS, (Chat(), Responses(), Messages()), strict=True):
        asked = {"model": "m", "input": "", "stream_options": {"include_usage": True}}
        body = wire.write_reply(reply, asked, "1")
        prepared[path, False] = json.dumps(body).encode(), "application/json"
        prepared[path, True] = b"".join(event.encode() for event in wire.events(body, asked)), "text/event-stream"

    async def answer(request: web.Request) -> web.Response:
        body, kind = prepared[request.match_info["path"], b'"stream"' in await request.read()]
        return web.Response(body=body, content_type=kind)

    app = web.Application()
    app.router.add_post("/v1/{path:.*}", answer)
    web.run_app(app, sock=listener, print=None, access_log=None)


def measure(direct: str, requests: int) -> None:
    addresses = [urlsplit(url) for url in (direct, os.environ["OPENAI_BASE_URL"])]
    routes = [(HTTPConnection(address.netloc), address.path) for address in addresses]
    for path, stream, kilobytes in CASES:
        turns = [{"role": "user", "content": "Refund order A1, please. " * 20}] * (2 * kilobytes)
        asked = {"model": "m", "input" if path == "responses" else "messages": turns}
        body = json.dumps(asked | ({"stream": True} if stream else {})).encode()
        times: list[list[float]] = [[], []]
        for _ in range(WARM_UP + requests):
            for taken, (connection, root) in zip(times, routes, strict=True):
                started = perf_counter()
                connection.request("POST", f"{root}/{path}", body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                reply.read()
                taken.append(1000 * (perf_counter() - started))
                assert reply.status == 200
        alone, proxied = (taken[WARM_UP:] for taken in times)
        added = [after - before for before, after in zip(alone, proxied, strict=True)]
        figures = median(alone), median(proxied), median(added), quantiles(added, n=20)[-1]
        print(f"| {path}{', streamed' * stream} | {kilobytes} kB | " + " | ".join(f"{ms:.2f}" for ms in figures) + " |")


def main(requests: int) -> None:
    import seatrial

    os.environ.pop("OPENAI_API_KEY", None)
    this, load = [sys.executable, str(Path(__file__).resolve())], os.getloadavg()[0]
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        server = subprocess.Popen([*this, "--serve", str(listener.fileno())], pass_fds=[listener.fileno()])
        agent = {"command": [*this, "--measure", url, "--requests", requests], "model": "openai/m", "base_url": url}
        suite = {"world": f"{SHOP}/shop.py:shop", "tasks": f"{SHOP}/tasks.yaml", "agents": {"client": agent}}
        try:
            (episode,) = seatrial.run(suite, Path(folder, "run"), tasks=["refund-A1"], trials=1).episodes()
        finally:
            server.kill()
            server.wait()
    if episode.end != "finished" or episode.tokens != 580 * len(CASES) * (WARM_UP + requests):
        sys.exit(f"the proxy didn't record every request: {episode.error}")
    print("| Route | Request | Direct (ms) | Proxied (ms) | Added, median (ms) | Added, 95th percentile (ms) |")
    print(f"|---|---|---|---|---|---|\n{episode.answer}\n")
    print(
        f"{requests:,} requests a row; Python {platform.python_version()}; {os.cpu_count()} {platform.machine()} cores"
    )
    print(f"Load average: {load:.1f} before, {os.getloadavg()[0]:.1f} after")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve is not None:
        serve(socket.socket(fileno=given.serve))
    elif given.measure is not None:
        measure(given.measure, given.requests)
    else:
        main(given.requests)
