"""Pickled messages over the socket pair between the supervisor and one worker."""

import pickle
import socket
from typing import Any

_HEADER = 4
_SOCKET_BYTES = 1 << 20  # a worker stands still while its socket is full, and the supervisor reads in batches


class Channel:
    """Each buffer holds messages as their length and then their body. Only its last message can be incomplete."""

    def __init__(self, end: socket.socket) -> None:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        self.socket = end
        self.closed = False
        self._incoming = bytearray()
        self._outgoing = bytearray()

    def send(self, message: Any) -> None:
        """On a non-blocking socket, what doesn't fit waits for the next `flush`."""
        body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._outgoing += len(body).to_bytes(_HEADER) + body
        self.flush()

    def flush(self) -> None:
        try:
            while self._outgoing:
                del self._outgoing[: self.socket.send(self._outgoing)]
        except BlockingIOError:
            pass
        except ConnectionError:  # the other side has gone, which `receive` reports
            self._outgoing.clear()

    def receive(self) -> list[Any]:
        """Every whole message that has arrived. It never waits."""
        buffer = self._incoming
        try:
            while chunk := self.socket.recv(1 << 16, socket.MSG_DONTWAIT):
                buffer += chunk
            self.closed = True
        except BlockingIOError:
            pass
        except ConnectionError:
            self.closed = True
        messages = []
        start = 0
        while (body := start + _HEADER) <= len(buffer):
            end = body + int.from_bytes(buffer[start:body])
            if end > len(buffer):
                break
            messages.append(pickle.loads(buffer[body:end]))
            start = end
        del buffer[:start]
        return messages
