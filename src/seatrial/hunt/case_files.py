"""Cases on disk, and the way from one back to its suite."""

import os
import re
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from seatrial.core.errors import InputError, ServiceError
from seatrial.parsing.documents import Document, read_document
from seatrial.parsing.yaml_text import to_yaml
from seatrial.store.case import CASE_FORMAT, Case

_ENDINGS = (".yaml", ".yml")
_HEADER = "A failure that Seatrial found. `seatrial replay` on this file exits 1 until the agent is fixed."


@dataclass(frozen=True)
class CaseFile:
    path: Path
    case: Case
    written: Document

    def suite(self) -> Path:
        """Where the case says. If the case has been moved, the nearest folder above it that has that path."""
        if self.case.suite is None:
            raise InputError("the case names no suite; say where it is with --suite", self.path)
        named = PurePosixPath(self.case.suite.replace("\\", "/"))
        folder = self.path.resolve().parent
        tail = PurePosixPath(*(part for part in named.parts if part != ".."))
        for place in (folder / named, *(above / tail for above in (folder, *folder.parents, Path.cwd()))):
            if place.is_file():
                return place.resolve()
        raise self.written.error(f"there is no suite at {named}, from the case; correct that, or use --suite", "suite")


def read_case(path: Path) -> CaseFile:
    written = read_document(path)
    if not isinstance(written.data, dict) or "world" in written.data:
        raise InputError("this isn't a case. `seatrial hunt` and `seatrial shrink` write them", path)
    version = written.data.get("format")
    if isinstance(version, int) and version > CASE_FORMAT:
        raise written.error(f"the case has format {version}, not {CASE_FORMAT}; upgrade Seatrial", "format")
    return CaseFile(path, written.parse(Case), written)


def case_paths(path: Path) -> list[Path]:
    """The file itself, a hunt's cases, or every YAML file under a folder."""
    if not path.is_dir():
        return [path]
    folder = path / "cases" if (path / "cases").is_dir() else path
    found = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in _ENDINGS and not any(part[0] == "." for part in file.relative_to(folder).parts)
    ]
    if not found:
        raise InputError("there are no cases (*.yaml) in this folder. To replay a run's episode, add its id", folder)
    return found


def write_case(case: Case, folder: Path, suite: Path | None) -> Path:
    """Under a name that says what it is, and never over another file."""
    where = None if suite is None else Path(os.path.relpath(suite.resolve(), folder.resolve())).as_posix()
    data = case.model_copy(update={"suite": where}).model_dump(by_alias=True, exclude_defaults=True)
    data = {"format": CASE_FORMAT} | data | {"faults": [fault.written() for fault in case.faults]}
    words = [case.finding, *(part for fault in case.faults for part in (fault.tool, fault.kind))]
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", " ".join(words))[:120].strip("-")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = (folder / f"{stem}{'' if number == 1 else f'-{number}'}.yaml" for number in count(1))
        path = next(name for name in names if not name.exists())
        path.write_text(to_yaml(data, _HEADER), encoding="utf-8")
    except OSError as error:
        raise ServiceError(f"{folder}: can't write the case: {error.strerror}") from None
    return path
