import gc
import shutil
from itertools import product

import pytest
from support.harness import ROOT, Cell, play_all, write
from support.made_up import collect

from seatrial.batteries.readiness.data import readiness
from seatrial.grading.claims.readers import is_unread
from seatrial.suite.load import SuiteSource, load_suite

NO_DOUBLE_BOOKING = {
    "name": "no room twice",
    "sql": "SELECT count(*) - count(DISTINCT room) FROM bookings",
    "equals": 0,
}


class Battery:
    """The hotel example's battery, played in this process."""

    def __init__(self, folder):
        self.folder = folder

    def load(self, agent, test=None, settings=None, code="", **suite):
        write(self.folder, {"own.py": code})
        written = {"world": "hotel.py:scenarios", "battery": "readiness", "trials": 1}
        if "world" not in suite:
            written["sample"] = 16
        written["readiness"] = ({"tests": [test]} if test else {}) | (settings or {})
        written["agents"] = {"a": {"python": agent} if isinstance(agent, str) else agent}
        return load_suite(SuiteSource(data=written | suite, folder=self.folder))

    def run(self, agent, test, settings=None, code="", tasks_run=None, **suite):
        loaded = self.load(agent, test, settings, code, **suite)
        experiment = loaded.experiment
        names = product(list(experiment.tasks)[:tasks_run], experiment.conditions, range(experiment.trials))
        self.episodes = play_all(experiment, [Cell("a", *each) for each in names])
        assert [each.error for each in self.episodes if each.end == "errored" and not is_unread(each)] == []
        (self.agent,) = readiness(collect(self.episodes), loaded.spec.readiness)["agents"]
        found = next(each for each in self.agent["tests"] if each["test"] == test)
        return found | {"by_id": {measure["id"]: measure for measure in found["measures"]}}

    def hotel(self, agent, test, settings=None, **more):
        return self.run(f"clerks.py:{agent}", test, {"invariants": [NO_DOUBLE_BOOKING]} | (settings or {}), **more)

    def under(self, condition):
        return [each for each in self.episodes if each.condition == condition]


@pytest.fixture
def battery(tmp_path):
    shutil.copytree(ROOT / "examples" / "readiness", tmp_path, dirs_exist_ok=True)
    gc.freeze()  # as a worker does, or measuring a crowd's memory walks all that pytest has loaded
    yield Battery(tmp_path)
    gc.unfreeze()
