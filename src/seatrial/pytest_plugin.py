"""Suites and saved cases as pytest tests.

Pytest loads this in every project that has Seatrial installed, so nothing else of Seatrial's is imported until a test
needs it.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pytest

_SETTINGS = ("seatrial_suites", "seatrial_cases")
_FILES = pytest.StashKey[dict[Path, str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("seatrial_suites", "Suite files, or globs. Each is a test that its gate passes.", type="args")
    parser.addini("seatrial_cases", "Saved cases, or globs. Each is a test that it no longer fails.", type="args")
    parser.getgroup("seatrial").addoption(
        "--seatrial-out", metavar="DIR", help="Keep every run here. By default only one that doesn't pass is kept."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "seatrial: a Seatrial suite or case")
    folder = config.inipath.parent if config.inipath else config.rootpath
    files = config.stash.setdefault(_FILES, {})
    for setting in _SETTINGS:
        for pattern in config.getini(setting):
            found = [] if Path(pattern).is_absolute() else [file for file in folder.glob(pattern) if file.is_file()]
            if not found and not (setting == "seatrial_cases" and "*" in pattern):  # there may be no cases yet
                raise pytest.UsageError(f"{setting}: no file matches {pattern!r}; paths are relative to {folder}")
            files.update(dict.fromkeys((file.resolve() for file in found), setting))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    files = parent.config.stash[_FILES]
    return SeatrialFile.from_parent(parent, path=file_path) if files and file_path.resolve() in files else None


def pytest_report_collectionfinish(config: pytest.Config, items: Sequence[pytest.Item]) -> str | None:
    """A suite outside `testpaths` would otherwise go untested in silence."""
    files = config.stash[_FILES]
    if not files or config.args_source is not config.ArgsSource.TESTPATHS:
        return None
    searched = [(config.rootpath / each).resolve() for each in config.args]
    unseen = [file.name for file in files if not any(map(file.is_relative_to, searched))]
    return f"seatrial: not run, since `testpaths` leaves them out: {', '.join(unseen)}" if unseen else None


class SeatrialFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        is_suite = self.config.stash[_FILES][self.path.resolve()] == "seatrial_suites"
        item = SeatrialItem.from_parent(self, name="gate" if is_suite else "replay")
        item.add_marker("seatrial")
        yield item


class SeatrialItem(pytest.Item):
    def runtest(self) -> None:
        if self.name == "gate":
            _gate(self.config, self.path)
        else:
            _replay(self.path)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


@pytest.fixture
def seatrial_gate(request: pytest.FixtureRequest) -> Callable[..., dict[str, Any]]:
    """Runs a suite, fails unless its gate passes, and returns its report. Paths are relative to the test's file."""
    return partial(_gate, request.config, _beside=request.path.parent)


@pytest.fixture
def seatrial_replay(request: pytest.FixtureRequest) -> Callable[..., None]:
    """Replays a saved case, and fails unless it passes. Paths are relative to the test's file."""
    return partial(_replay, _beside=request.path.parent)


def _gate(
    config: pytest.Config,
    suite: str | PathLike[str],
    *,
    rules: str | PathLike[str] | None = None,
    preset: str | None = None,
    _beside: Path = Path(),
    **options: Any,
) -> dict[str, Any]:
    from seatrial.api import run
    from seatrial.batteries import preset_gates
    from seatrial.core.errors import InputError
    from seatrial.gates import presets
    from seatrial.gates.release import gate_run
    from seatrial.parsing.documents import read_document
    from seatrial.store.reader import StoredRun

    path = _beside / suite
    given = preset if rules is None else _beside / rules
    with _plain_errors(), _run_folder(config, path.stem) as out:
        # Whatever would leave the run with no gate is found before it is paid for.
        if rules is not None and preset is not None:
            raise InputError("give `rules` or `preset`, not both")
        if isinstance(given, Path):
            read_document(given)
        elif given is not None:
            presets.preset(given, preset_gates())
        elif not read_document(path).at("gate").data:
            raise InputError("it has no `gate`, so a test of it could never fail. Add one", path)

        finished = run(path, out, **options)
        verdict = gate_run(StoredRun(out), given, gates=preset_gates())
        if verdict.status != "pass" or finished.stopped:
            stopped = f"\nThe run stopped early: {finished.stopped}." if finished.stopped else ""
            pytest.fail(f"{verdict.text}{stopped}\nSee more: seatrial report {out}", pytrace=False)
        return finished.report()


def _replay(
    case: str | PathLike[str],
    *,
    suite: str | PathLike[str] | None = None,
    agent: str | None = None,
    _beside: Path = Path(),
) -> None:
    from seatrial.core.secrets import redact
    from seatrial.hunt.regression import replay_case
    from seatrial.hunt.text import render_replayed
    from seatrial.report.episode import render_episode

    with _plain_errors():
        replayed = replay_case(_beside / case, suite=None if suite is None else _beside / suite, agent=agent)
    if replayed.verdict != "passed":
        pytest.fail(redact(f"{render_replayed(replayed)}\n\n{render_episode(replayed.example)}"), pytrace=False)


@contextmanager
def _run_folder(config: pytest.Config, name: str) -> Iterator[Path]:
    keep = config.getoption("seatrial_out")
    parent = None if keep is None else config.invocation_params.dir / keep
    if parent is not None:
        parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=parent))
    passed = False
    try:
        yield folder
        passed = True
    finally:
        if (passed and keep is None) or not any(folder.iterdir()):
            shutil.rmtree(folder)


@contextmanager
def _plain_errors() -> Iterator[None]:
    from seatrial.core.errors import InputError, ServiceError

    try:
        yield
    except (InputError, ServiceError) as error:
        raise pytest.fail.Exception(f"error: {error}", pytrace=False) from None
