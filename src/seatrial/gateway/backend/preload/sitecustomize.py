"""Python runs this as an agent starts, for clients that ignore HTTP_PROXY or bring their own certificates.

It runs in the agent's own interpreter, of any version, so it uses only the standard library.
"""

from __future__ import annotations

import fnmatch
import functools
import importlib.machinery
import importlib.util
import os
import socket
import sys
from typing import Any

_WEB_PORTS = (80, 443)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _lead_connections_to(proxy_port: int) -> None:
    """The request still names its host, which is how the proxy knows where it was going."""
    servers = [each.rpartition(":") for each in os.environ.get("SEATRIAL_PROXY_SERVERS", "").split()]
    hosts = {*_LOOPBACK, *(host for host, _, _ in servers)}
    servers_only = "SEATRIAL_PROXY_SERVERS_ONLY" in os.environ
    ports = {*(() if servers_only else _WEB_PORTS), *(int(port) for _, _, port in servers)}
    exempt = os.environ.get("SEATRIAL_PROXY_EXEMPT", "").split()
    look_up = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if name and str(port).isdigit() and int(port) in ports and name not in (*_LOOPBACK, "0.0.0.0", "::"):
            is_exempt = any(fnmatch.fnmatch(form, each) for each in exempt for form in (name, f"{name}:{port}"))
            host = host if is_exempt or (servers_only and name not in hosts) else "127.0.0.1"
        return look_up(host, port, *args, **kwargs)

    def redirected(connect: Any) -> Any:
        def to_proxy(self: socket.socket, address: Any) -> Any:
            is_tcp = isinstance(address, tuple) and self.type == socket.SOCK_STREAM
            if is_tcp and address[0] in hosts and address[1] in ports:
                address = ("::ffff:127.0.0.1" if self.family == socket.AF_INET6 else "127.0.0.1", proxy_port)
            return connect(self, address)

        return to_proxy

    socket.getaddrinfo = getaddrinfo
    for method in ("connect", "connect_ex"):
        setattr(socket.socket, method, redirected(getattr(socket.socket, method)))


def _trust(authority: str) -> None:
    import ssl

    def trusting(wrap: Any) -> Any:
        @functools.wraps(wrap)
        def with_authority(self: Any, *args: Any, **kwargs: Any) -> Any:
            if self.verify_mode != ssl.CERT_NONE and self.protocol != ssl.PROTOCOL_TLS_SERVER:
                self.load_verify_locations(authority)
            return wrap(self, *args, **kwargs)

        return with_authority

    for method in ("wrap_socket", "wrap_bio"):
        setattr(ssl.SSLContext, method, trusting(getattr(ssl.SSLContext, method)))


def _run_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 - pathlib would slow every start
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", [each for each in sys.path if each != here])
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "SEATRIAL_PROXY_PORT" in os.environ:
    _lead_connections_to(int(os.environ["SEATRIAL_PROXY_PORT"]))
    _trust(os.environ["SEATRIAL_CA_FILE"])
_run_the_one_that_this_hides()
