import pytest

from seatrial.suite.load import SuiteSource, load_suite


@pytest.fixture(scope="session")
def everything():
    """`gym:all` under the stress battery, with the careful scripted model."""
    suite = {"world": "gym:all", "battery": "stress", "agents": {"careful": {"model": "scripted/careful"}}}
    return load_suite(SuiteSource(data=suite)).experiment


@pytest.fixture(scope="session")
def branches(everything):
    """One task for each workflow and challenge."""
    tasks = everything.tasks.values()
    return list({(task.tags["gym"], task.tags["workflow"], task.tags["challenge"]): task for task in tasks}.values())
