"""Files that the agent turns out to depend on while it runs. They join the manifest, so a resume can check them."""

import os
import re
import time
from collections.abc import Iterable
from pathlib import Path

from seatrial.engine.jobs import JobResult
from seatrial.store.manifest import Manifest
from seatrial.store.writer import RunWriter
from seatrial.suite.load import Suite, file_hash

# A key may be replaced before a resume, and a backend's own files change as it is used.
_NO_INPUT = re.compile(r"^\.|secret|credential|token(?!iz)|api.?key|\.(env|pem|key|log|db|sqlite3?|lock|pid)$", re.I)
_INPUTS_ANYWHERE = (".py", ".txt", ".md", ".j2", ".jinja", ".jinja2", ".prompt", ".yaml", ".yml", ".toml", ".json")
_LARGEST = 16_000_000  # bytes


class InputRecorder:
    """An input is a file that was there before the run, and that the user's code reads and never writes.

    Each is in the saved manifest before any episode that read it is stored.
    """

    def __init__(self, suite: Suite, manifest: Manifest, writer: RunWriter) -> None:
        self._suite = suite
        self._manifest = manifest
        self._writer = writer
        self._started = time.time()
        self._written: set[Path] = set()

    def note(self, results: Iterable[JobResult]) -> None:
        opened = [each for result in results for each in result.files]
        if not opened:
            return
        hashes = self._manifest.hashes.setdefault("code", {})
        before = dict(hashes)
        for path, written in opened:
            file = Path(os.path.realpath(self._suite.workdir / path))
            name = os.path.relpath(file, self._suite.folder)
            if written and file not in self._suite.code_files:
                self._written.add(file)
                hashes.pop(name, None)
            elif name not in hashes and self._is_input(file):
                hashes[name] = file_hash(file)
        if hashes != before:
            self._writer.save_manifest(self._manifest)

    def _is_input(self, file: Path) -> bool:
        if file in self._written or (file.suffix != ".py" and _NO_INPUT.search(file.name)):
            return False
        if not file.is_relative_to(self._suite.folder):
            hidden = any(part.startswith(".") for part in file.parts)
            if hidden or file.suffix not in _INPUTS_ANYWHERE:
                return False
        try:
            return file.is_file() and file.stat().st_size <= _LARGEST and file.stat().st_mtime < self._started
        except OSError:
            return False


def inputs_today(stored: Manifest, suite: Suite) -> dict[str, str]:
    """Today's hashes of the files that a run had. One outside a suite that has moved can't be looked for."""
    files = {name: suite.folder / name for name in stored.hashes.get("code", {})}
    has_moved = stored.source != (suite.source.path and str(suite.source.path))
    return {name: file_hash(file) for name, file in files.items() if not (has_moved and name.startswith(".."))}
