import pytest
from support.backend import backend


@pytest.fixture
def server():
    with backend() as running:
        yield running
        running.may_go_on.set()
