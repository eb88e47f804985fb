#!/usr/bin/env bash
# The gateway against mcp 1.x, Node.js, the example agents, a service that is slow to start, and real MCP servers.
set -euo pipefail

if ! command -v npm >/dev/null || ! command -v git >/dev/null; then
    bash .ci/apt.sh nodejs npm git
fi
uv venv --quiet --allow-existing .venvs/mcp1
uv pip install --quiet --compile-bytecode --python .venvs/mcp1 mcp==1.30.0 mcp-server-sqlite==2025.4.25
uv venv --quiet --allow-existing .venvs/mcp-git
uv pip install --quiet --compile-bytecode --python .venvs/mcp-git mcp==2.4.1 mcp-server-git==2026.10.19
npm install --silent --no-audit --no-fund --no-package-lock --prefix .venvs/mcp-node \
    @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/server-everything@2026.8.31

export MCP1_PYTHON=$PWD/.venvs/mcp1/bin/python
export MCP_SERVER_GIT=$PWD/.venvs/mcp-git/bin/mcp-server-git
export MCP_NODE_MODULES=$PWD/.venvs/mcp-node/node_modules
uv run pytest -m slow tests/gateway tests/agents/service tests/worlds/test_mcp_servers.py tests/worlds/test_kinds.py \
    --ignore tests/gateway/inprocess
