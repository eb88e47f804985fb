#!/usr/bin/env bash
# The official MCP memory server, which keeps its file beside its own code.
set -euo pipefail

npm install --silent --no-audit --no-fund --no-package-lock --prefix .venvs/memory-server \
    @modelcontextprotocol/server-memory@2026.8.31
SEATRIAL_TEST_MEMORY_SERVER=$PWD/.venvs/memory-server/node_modules \
    timeout 120 .venv/bin/python -m pytest -q -m slow tests/worlds/test_leaks.py
