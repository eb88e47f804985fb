import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests start many processes, and each would otherwise compile every library again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each would start threads that spin

ROOT = Path(__file__).parent.parent

pytest_plugins = ["support.chat_server"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """A run of every test uses several cores. Many tests wait on a process, so even two cores take three workers."""
    whole = config.args_source == config.ArgsSource.TESTPATHS and not hasattr(config, "workerinput")
    if whole and getattr(config.option, "numprocesses", 0) is None and not config.option.usepdb:
        config.option.numprocesses, config.option.dist = min((os.cpu_count() or 1) + 1, 8), "loadfile"
    return (yield)


class Inputs:
    """Folders of test input, by name. Only published benchmark data lives outside the project, so only it can skip."""

    INSIDE = {"reference": ROOT / "tests" / "reference", "example": ROOT / "examples" / "shop"}

    def __truediv__(self, name):
        if name in self.INSIDE:
            return self.INSIDE[name]
        folder = Path(os.environ.get("SEATRIAL_SHARED", ROOT.parent / "shared")) / name
        if not folder.is_dir():
            pytest.skip(f"the published benchmark data in ../shared/{name} is absent")
        return folder


@pytest.fixture(scope="session")
def shared():
    return Inputs()
