"""What the batteries make of a suite: its conditions, its trials and its record of their settings."""

from typing import Any

from seatrial.batteries import BATTERIES
from seatrial.batteries.battery import Conditions, SuiteParts
from seatrial.core.contract import Contract
from seatrial.engine.experiment import StageChooser
from seatrial.parsing.documents import Document
from seatrial.suite.code import Code
from seatrial.suite.spec.schema import SuiteSpec
from seatrial.suite.tasks.checking import TaskSet, check_contract


def parts_for_batteries(
    spec: SuiteSpec, written: Document, chosen: TaskSet, everything: TaskSet, code: Code
) -> dict[str, SuiteParts]:
    """The suite as each battery sees it, once each has checked the settings that the suite gives it."""

    def check(contract: Contract, place: Document) -> None:
        tasks = [(task, chosen.worlds[name]) for name, task in chosen.tasks.items()]
        check_contract(contract, place, tasks, chosen, code)

    spare = {name: task for name, task in everything.tasks.items() if name not in chosen.tasks}
    parts = {}
    for name, battery in BATTERIES.items():
        given = spec.settings_for(name)
        settings = given or (battery.settings and battery.settings())
        parts[name] = SuiteParts(
            spec.seed, spec.battery == name, chosen.tasks, spare, everything.worlds, settings, check
        )
        if given is not None:
            battery.check(parts[name], written.at(name))
        for condition in filter(battery.reserves, spec.conditions):
            message = f"{condition!r} is the name of a condition of the {name} battery; use another"
            raise written.error(message, "conditions", condition)
    return parts


def battery_conditions(spec: SuiteSpec, written: Document, parts: dict[str, SuiteParts]) -> Conditions:
    if spec.battery is None:
        return {}
    conditions = BATTERIES[spec.battery].conditions(parts[spec.battery])
    for name in conditions.keys() & spec.conditions.keys():
        message = f"the {spec.battery} battery already has a condition called {name!r}; use another name"
        raise written.error(message, "conditions", name)
    return conditions


def stages_of(parts: dict[str, SuiteParts]) -> list[StageChooser]:
    return [choose for name, battery in BATTERIES.items() if (choose := battery.stages(parts[name]))]


def trials_of(spec: SuiteSpec, parts: dict[str, SuiteParts]) -> int:
    if spec.battery is None or "trials" in spec.model_fields_set:
        return spec.trials
    return BATTERIES[spec.battery].trials(parts[spec.battery]) or spec.trials


def settings_that_shape_episodes(spec: SuiteSpec) -> dict[str, Any]:
    """By battery. A run can't be resumed after one of these has changed."""
    shaping = {}
    for name, battery in BATTERIES.items():
        settings = spec.settings_for(name)
        others = {*battery.verdict_settings, *battery.selecting_settings}
        if settings is not None and (chosen := settings.model_dump(exclude_defaults=True, exclude=others)):
            shaping[name] = chosen
    return shaping


def todays_verdict_settings(stored: dict[str, Any], today: dict[str, Any]) -> dict[str, Any]:
    """For a regraded run: by battery, the stored settings with today's limits, where those differ."""
    renewed = {}
    for name, battery in BATTERIES.items():
        before = stored.get(name) or {}
        now = today.get(name) or {}
        if any(before.get(key) != now.get(key) for key in battery.verdict_settings):
            kept = {key: value for key, value in before.items() if key not in battery.verdict_settings}
            renewed[name] = kept | {key: now[key] for key in battery.verdict_settings if key in now}
    return renewed
