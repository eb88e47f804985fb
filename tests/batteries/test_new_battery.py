"""A battery takes one file and one line. This adds one to a copy of the package, and uses it as a person would."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.harness import seatrial, write

import seatrial as package

TOY = """
from dataclasses import replace

from seatrial.batteries.battery import Battery
from seatrial.core.spec import Spec
from seatrial.engine.experiment import AddToSystem, Stage
from seatrial.gates.results import GateVerdict, RuleResult
from seatrial.report.sections import ReportSection
from seatrial.report.views.blocks import TextBlock


class Settings(Spec):
    word: str = "boo"


class Startle(Stage):
    def __init__(self, word):
        super().__init__()
        self.word = word

    def amend(self, experiment, world, session, setup, episode):
        return replace(setup, middleware=[AddToSystem(self.word)])


def calm(results):
    return sum(trial.success for each in results.samples if each.condition == "startled" for trial in each.trials)


class Section(ReportSection):
    key = title = link = "toy"

    def data(self, results, manifest):
        return {"calm": calm(results)}

    def summary(self, entry, run_path):
        yield TextBlock([f"It kept calm <{entry['calm']}> times."])


class Toy(Battery):
    summary = "Startles the agent"
    settings = Settings
    drills = ("startle",)
    fixed_conditions = {"startled": {"drill": "startle"}}

    def stages(self, suite):
        return lambda condition: Startle(suite.settings.word) if condition.drill == "startle" else None

    def section(self):
        return Section()

    def gate(self):
        return lambda results, *_: GateVerdict([RuleResult("pass" if calm(results) else "fail", "", "calm", "a")], [])


BATTERY = Toy()
"""
SUITE = """
world: world.py:world
tasks: [{id: t, prompt: Stay calm, checks: [{answer: calm}]}]
trials: 2
battery: toy
toy: {word: EEK}
agents: {a: {python: "nervous.py:agent"}}
"""
NERVOUS = "def agent(env):\n    return 'help' if 'EEK' in (env.system or '') else 'calm'"
WORLD = "from seatrial import World\nworld = World('w', state=dict)\n@world.tool\ndef one(state):\n    return 1"


@pytest.mark.slow
def test_a_new_battery_brings_its_settings_stage_section_and_gate(tmp_path):
    source = tmp_path / "src" / "seatrial"
    shutil.copytree(Path(package.__file__).parent, source)
    (source / "batteries" / "toy.py").write_text(TOY)
    table = source / "batteries" / "__init__.py"
    table.write_text(table.read_text().replace("_MODULES = (\n", '_MODULES = (\n    "toy",\n'))
    write(tmp_path, {"suite.yaml": SUITE, "nervous.py": NERVOUS, "world.py": WORLD})
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(source.parent)}}

    ran = seatrial("run", "suite.yaml", "--out", "run", "--workers", 1, **options)
    assert "It kept calm <0> times." in ran.stdout, ran.stderr
    assert "It kept calm &lt;0&gt; times." in (tmp_path / "run" / "report.html").read_text()
    gated = seatrial("gate", "run", "--preset", "toy", "--format", "json", **options)
    assert (gated.returncode, json.loads(gated.stdout)["rules"][0]["rule"]) == (1, "calm")
