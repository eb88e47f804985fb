"""Loopback ports that take whatever a client sends: plain HTTP, TLS, or a proxy's CONNECT and then either."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from aiohttp import web
from yarl import URL

from seatrial.gateway.backend.certificates import server_context

HOST = "127.0.0.1"
_TLS_HANDSHAKE = b"\x16"
_LONGEST_HEAD = 1 << 16
_CHUNK = 1 << 16

_quiet = logging.Logger("seatrial.backend", logging.CRITICAL)  # a client's bad request is answered, and is no news


class RequestRouter(Protocol):
    async def handle(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        """`tunnel` is the host and port that the connection's CONNECT asked for."""

    async def open_tunnel(self, target: URL) -> socket.socket | None:
        """A connection to a host whose traffic is to pass unread. None for any other."""

    def handshake_failed(self, tunnel: URL | None) -> None: ...


class LoopbackListener:
    """Accepts connections on the running event loop.

    It owns every port, connection and task that it starts, so that nothing of an episode outlives `aclose`.
    """

    def __init__(self, router: RequestRouter, hosts: list[str]) -> None:
        self._router = router
        self._hosts = hosts
        self._loop = asyncio.get_running_loop()
        self._ports: list[socket.socket] = []
        self._transports: set[asyncio.Transport] = set()
        self._tasks: set[asyncio.Task[Any]] = set()

    def listen(self, port: int = 0) -> int:
        server = socket.create_server((HOST, port), backlog=256)
        server.setblocking(False)
        self._ports.append(server)
        self._loop.add_reader(server, self._accept, server)
        return int(server.getsockname()[1])

    async def aclose(self) -> None:
        for server in self._ports:
            self._loop.remove_reader(server)
            server.close()
        for task in self._tasks:
            task.cancel()
        for transport in self._transports:
            transport.abort()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, server: socket.socket) -> None:
        with suppress(OSError):
            client, _ = server.accept()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._start(self._serve(client))

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._own(self._loop.create_task(work))

    def _own(self, task: asyncio.Task[Any]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError, ValueError):
            tunnel = None
            first = await self._peek(client)
            if first.startswith(b"CONN"):
                tunnel = URL(f"//{(await read_head(client)).split(' ')[1]}")
                far_end = await self._router.open_tunnel(tunnel)
                await self._loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n")
                if far_end is not None:
                    with far_end:
                        await asyncio.gather(self._copy(client, far_end), self._copy(far_end, client))
                    return
                first = await self._peek(client)
            if first:
                await self._speak_http(client.dup(), tunnel, first.startswith(_TLS_HANDSHAKE))

    async def _speak_http(self, client: socket.socket, tunnel: URL | None, secure: bool) -> None:
        hosts = [tunnel.host] if tunnel is not None and tunnel.host else self._hosts
        server = web.Server(
            partial(self._handle, tunnel),
            access_log=None,
            logger=_quiet,
            auto_decompress=False,
            max_line_size=_LONGEST_HEAD,
            max_field_size=_LONGEST_HEAD,
        )
        context = server_context(hosts) if secure else None
        try:
            transport, _ = await self._loop.connect_accepted_socket(server, client, ssl=context)
        except (ssl.SSLError, ConnectionError):
            self._router.handshake_failed(tunnel)
        else:
            self._transports = {each for each in self._transports if not each.is_closing()} | {transport}

    async def _handle(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        task = asyncio.current_task()
        if task is not None and task not in self._tasks:
            self._own(task)
        return await self._router.handle(tunnel, request)

    async def _peek(self, client: socket.socket) -> bytes:
        readable = asyncio.Event()
        self._loop.add_reader(client, readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(client)
        return client.recv(4, socket.MSG_PEEK)

    async def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while chunk := await self._loop.sock_recv(source, _CHUNK):
                await self._loop.sock_sendall(sink, chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


async def read_head(connection: socket.socket) -> str:
    """A CONNECT or its answer, and not a byte of what follows."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n"):
        byte = await asyncio.get_running_loop().sock_recv(connection, 1)
        if not byte or len(head) > _LONGEST_HEAD:
            raise ConnectionError("the head of the message never ended")
        head += byte
    return head.decode("latin-1")
