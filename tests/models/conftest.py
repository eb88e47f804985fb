import os

import pytest
from models.servers import Server

from seatrial.models import failure


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-0123456789abcdef")
    monkeypatch.setattr(failure, "FIRST_PAUSE", 0.001)
    server = Server()
    yield server
    server.close()
