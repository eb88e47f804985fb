"""The SQL scripts that seed a task's databases: in a folder, or still in the benchmark's zip file."""

import zipfile
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.parsing.text import read_text


class Seeds:
    def __init__(self, places: list[Path]) -> None:
        self._places = places

    def read(self, name: str) -> str:
        found = self.find(name)
        return read_text(found) if isinstance(found, Path) else found.read_text("utf-8-sig")

    def find(self, name: str) -> Path | zipfile.Path:
        for place in self._places:
            try:
                seed = zipfile.Path(place, name) if place.is_file() else place / name
            except zipfile.BadZipFile:
                raise InputError("`seeds` must be a folder or a zip file", place) from None
            if seed.is_file():
                return seed
        raise InputError(
            f"the seed file {name!r} isn't in {self._places[0]}. "
            "Set `seeds` to the benchmark's gym_dbs.zip, or to the folder that it was unpacked in"
        )
