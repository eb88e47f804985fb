#!/usr/bin/env bash
# The gateway against mcp 1.x, Node.js, the example agents and a service that is slow to start.
set -euo pipefail

if ! command -v node >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq nodejs >/dev/null
fi
uv venv --quiet --allow-existing .venvs/mcp1
uv pip install --quiet --python .venvs/mcp1 'mcp==1.30.0'

MCP1_PYTHON=$PWD/.venvs/mcp1/bin/python uv run pytest -m slow tests/gateway tests/agents/service
