"""All seven systems as one world, of which a task uses a few."""

from seatrial.gyms import GYMS, load_gym
from seatrial.gyms.company.directory import GROUND_RULES, company_scenarios, company_world, directory, system_prompt
from seatrial.gyms.scenarios.scenario import Scenario
from seatrial.worlds.sql import SqlWorld

_GYMS = {name: load_gym(name) for name in GYMS if name != "hybrid"}
_WORLDS = {name: gym.world for name, gym in _GYMS.items() if isinstance(gym.world, SqlWorld)}

world = company_world("hybrid", "".join(each.setup.removeprefix(directory.setup) for each in _WORLDS.values()))
world.include(*_WORLDS.values())

scenarios = company_scenarios(world)
scenarios.include(*_GYMS.values())


def crosses(s: Scenario, *names: str) -> None:
    """Gives the agent these gyms' tools and policies."""
    s.tools = list(dict.fromkeys(tool for name in names for tool in _WORLDS[name].tools))
    s.system = system_prompt(*((_GYMS[name].system or "").removeprefix(GROUND_RULES).strip() for name in names))
    s.tags["systems"] = "+".join(sorted(names))
