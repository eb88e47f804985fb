"""A suite's files, as they travel to a node that has none of them."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.engine.experiment import Loader
from seatrial.store.reader import EPISODES

MOST_BYTES = 100_000_000
_NEVER_SHIPPED = ("__pycache__", "node_modules")


@dataclass(frozen=True)
class Shipment:
    files: dict[Path, tuple[bytes, int]]  # content and mode, by absolute path
    working_folder: Path
    loader_under: Callable[[Path], Loader]  # the suite's loader, once the files stand under that root

    def unpack(self, root: Path) -> Loader:
        """Keeps the files' layout, so that every relative path still holds."""
        for file, (content, mode) in self.files.items():
            under(root, file).parent.mkdir(parents=True, exist_ok=True)
            under(root, file).write_bytes(content)
            under(root, file).chmod(mode)
        under(root, self.working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(under(root, self.working_folder))
        return self.loader_under(root)


def under(root: Path, path: Path) -> Path:
    return root / path.relative_to(path.anchor)


def gather(folder: Path, needed: Iterable[Path]) -> dict[Path, tuple[bytes, int]]:
    """All that is in the suite's folder, since code may read any of it, and the files that it loaded from elsewhere."""
    files = {}
    size = 0
    for file in (*needed, *_contents(folder)):
        if file not in files and file.is_file():
            size += file.stat().st_size
            if size > MOST_BYTES:
                message = f"holds more than {MOST_BYTES // 10**6} MB, too much to ship. Give the suite its own folder"
                raise InputError(message, folder)
            files[file] = file.read_bytes(), file.stat().st_mode & 0o777
    return files


def _contents(folder: Path) -> Iterator[Path]:
    """Without environments, stored runs or hidden files, which is where keys are kept."""
    for parent, folders, names in os.walk(folder):
        if EPISODES in names or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NEVER_SHIPPED]
        yield from (Path(parent, name) for name in names if not name.startswith("."))
