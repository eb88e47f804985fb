"""What the backend proxy adds to a request, beside a direct connection and mitmproxy, and its memory on a download.

    python benchmarks/wire/run.py [--requests 1000] [--megabytes 1000] [--mitmdump PATH]

The backend answers at once, from a process of its own. The client is a command agent in a real run, so each proxied
request is named, recorded, journalled and graded. It sends each request by every route in turn, on kept-alive
connections, so that all meet the same load. mitmproxy needs an environment of its own; it runs with no addon, and
stores nothing. A proxy's CPU time is its whole process's, divided by the requests that it carried.
"""

import argparse
import json
import os
import platform
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter
from urllib.parse import urlsplit

import psutil

WARM_UP = 20
ORDER = json.dumps({"id": "A1", "items": [{"sku": f"S{n}", "name": "A thing", "cents": 420} for n in range(20)]})
CASES = [("GET", "/orders/A1", None), ("POST", "/refunds", '{"order": "A1", "cents": %d}')]
MEGABYTE = bytes(1_000_000)


def serve(plain: int, secure: int, pem: str) -> None:
    import asyncio

    from aiohttp import web

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if not request.path.startswith("/download/"):
            await request.read()
            return web.Response(text=ORDER, content_type="application/json")
        megabytes = int(request.path.rpartition("/")[2])
        response = web.StreamResponse(headers={"Content-Length": str(megabytes * len(MEGABYTE))})
        await response.prepare(request)
        for _ in range(megabytes):
            await response.write(MEGABYTE)
        return response

    async def listen() -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        loop = asyncio.get_running_loop()
        await loop.create_server(web.Server(answer), sock=socket.socket(fileno=plain))
        await (
            await loop.create_server(web.Server(answer), sock=socket.socket(fileno=secure), ssl=context)
        ).serve_forever()

    asyncio.run(listen())


def connection(url: str, proxy_port: int | None) -> tuple[HTTPConnection, str]:
    """With what goes before each path."""
    address = urlsplit(url)
    port = proxy_port or address.port
    if address.scheme == "http":
        return HTTPConnection("127.0.0.1", port), url if proxy_port else ""
    secure = HTTPSConnection("127.0.0.1", port, context=ssl._create_unverified_context())
    if proxy_port:
        secure.set_tunnel("127.0.0.1", address.port)
    return secure, ""


def latency(url: str, proxies: dict[str, tuple[int, psutil.Process]], requests: int) -> None:
    routes = {"direct": connection(url, None)} | {name: connection(url, port) for name, (port, _) in proxies.items()}
    for method, path, body in CASES:
        times: dict[str, list[float]] = {name: [] for name in routes}
        for number in range(-WARM_UP, requests):
            if number == 0:
                cpu = {name: sum(process.cpu_times()[:2]) for name, (_, process) in proxies.items()}
            for name, (client, root) in routes.items():
                started = perf_counter()
                client.request(
                    method, root + path, body and (body % number).encode(), {"Content-Type": "application/json"}
                )
                reply = client.getresponse()
                assert reply.read().decode() == ORDER
                times[name].append(1000 * (perf_counter() - started))
        direct = times["direct"][WARM_UP:]
        for name, (_, process) in proxies.items():
            added = [after - before for before, after in zip(direct, times[name][WARM_UP:], strict=True)]
            used = 1000 * (sum(process.cpu_times()[:2]) - cpu[name]) / requests
            figures = " | ".join(
                f"{ms:.2f}" for ms in (median(direct), median(added), quantiles(added, n=20)[-1], used)
            )
            print(f"| {method} over {urlsplit(url).scheme.upper()} | {name} | {figures} |")


def download(url: str, port: int, worker: psutil.Process, megabytes: int) -> None:
    client, root = connection(url, port)
    before = peak = worker.memory_info().rss
    client.request("GET", f"{root}/download/{megabytes}")
    reply = client.getresponse()
    received = 0
    while chunk := reply.read(len(MEGABYTE)):
        received += len(chunk)
        peak = max(peak, worker.memory_info().rss)
    assert received == megabytes * len(MEGABYTE)
    scheme = urlsplit(url).scheme.upper()
    print(f"\nA download of {megabytes:,} MB over {scheme}: the worker grew by {(peak - before) / 1e6:.1f} MB at most.")


def measure(plan: dict) -> None:
    worker = psutil.Process().parent()
    port = urlsplit(os.environ["HTTP_PROXY"]).port
    proxies = {"Seatrial": (port, worker)}
    if plan["mitmproxy"]:
        proxies["mitmproxy"] = plan["mitmproxy"][0], psutil.Process(plan["mitmproxy"][1])
    for url in plan["urls"]:
        latency(url, proxies, plan["requests"])
    for url in plan["urls"]:
        download(url, port, worker, plan["megabytes"])


def start(stack: ExitStack, command: list[str], **options) -> subprocess.Popen:
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.kill)
    return process


def start_mitmproxy(stack: ExitStack, mitmdump: str, folder: str) -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--quiet", "--ssl-insecure", "--listen-host", "127.0.0.1", "--set", f"confdir={folder}"]
    process = start(stack, [mitmdump, *options, "--listen-port", str(port)])
    while not psutil.Process(process.pid).net_connections():
        time.sleep(0.1)
    return port, process.pid


def main(requests: int, megabytes: int, mitmdump: str | None) -> None:
    import trustme

    import seatrial

    this = [sys.executable, "-I", str(Path(__file__).resolve())]  # -I leaves out the preload, so that direct is direct
    load = os.getloadavg()[0]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(f"{folder}/server.pem")
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        numbers = [port.fileno() for port in ports]
        start(stack, [*this, "--serve", json.dumps([*numbers, f"{folder}/server.pem"])], pass_fds=numbers)
        urls = [
            f"{scheme}://127.0.0.1:{port.getsockname()[1]}"
            for scheme, port in zip(("http", "https"), ports, strict=True)
        ]
        mitmproxy = mitmdump and start_mitmproxy(stack, mitmdump, folder)
        plan = {"urls": urls, "requests": requests, "megabytes": megabytes, "mitmproxy": mitmproxy}
        steps = len(urls) * (len(CASES) * (WARM_UP + requests) + 1)
        suite = {
            "world": {"sources": {"plain": {"http": urls[0]}, "secure": {"http": urls[1]}}},
            "agents": {"client": {"command": [*this, "--measure", json.dumps(plan)]}},
            "tasks": [{"id": "measure", "prompt": "Measure", "checks": [{"answer": {"contains": "download"}}]}],
            "limits": {"steps": steps, "seconds": 3600},
        }
        (episode,) = seatrial.run(suite, Path(folder, "run"), trials=1).episodes()
    if episode.end != "finished" or len(episode.steps) != steps:
        sys.exit(f"the proxy didn't record every request: {episode.error}")
    print("| Request | Proxy | Direct (ms) | Added, median (ms) | Added, 95th percentile (ms) | Proxy's CPU (ms) |")
    print(f"|---|---|---|---|---|---|\n{episode.answer}\n")
    print(
        f"{requests:,} requests a row; Python {platform.python_version()}; {os.cpu_count()} {platform.machine()} cores"
    )
    print(f"Load average: {load:.1f} before, {os.getloadavg()[0]:.1f} after")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--mitmdump", help="The path of mitmproxy's mitmdump, to measure it too.")
    parser.add_argument("--serve", type=json.loads, help=argparse.SUPPRESS)
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve is not None:
        serve(*given.serve)
    elif given.measure is not None:
        measure(given.measure)
    else:
        main(given.requests, given.megabytes, given.mitmdump)
