"""The files that the user's code opens in a worker, such as a prompt or a module that it imports late."""

import os
import sys
from collections import deque
from importlib.util import source_from_cache
from types import FrameType
from typing import Any

from seatrial.core.origins import is_library, is_seatrial
from seatrial.engine.jobs import OpenedFile

_WRITING = os.O_WRONLY | os.O_RDWR


class FileWatcher:
    """Notes each file once as read, and once as written. It can't be removed, so only a worker makes one."""

    def __init__(self) -> None:
        self._seen: set[OpenedFile] = set()
        self._new: deque[OpenedFile] = deque()  # any thread adds to it
        sys.addaudithook(self._audit)

    def take(self, workdir: str) -> list[OpenedFile]:
        """Those since the last call. They are relative, since the worker may be on another machine."""
        if not self._new:
            return []
        taken = [self._new.popleft() for _ in range(len(self._new))]
        return [OpenedFile(os.path.relpath(path, workdir), written) for path, written in taken]

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(args[0], bool(args[2] & _WRITING))
        elif event == "os.rename":
            self._note(args[1], written=True)
        elif event == "os.remove":
            self._note(args[0], written=True)

    def _note(self, given: Any, written: bool) -> None:
        try:
            path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
            if path.endswith(".pyc") and not written:
                path = source_from_cache(path)
        except (TypeError, ValueError, OSError):  # a descriptor, or a name that the call itself will refuse
            return
        opened = OpenedFile(path, written)
        if opened not in self._seen and not is_library(path) and (written or _is_for_the_user(sys._getframe(2))):
            self._seen.add(opened)
            self._new.append(opened)


def _is_for_the_user(frame: FrameType | None) -> bool:
    """Seatrial reads files too, as when it watches a folder's state."""
    while frame is not None and is_library(frame.f_code.co_filename):
        if is_seatrial(frame.f_code.co_filename):
            return False
        frame = frame.f_back
    return True
