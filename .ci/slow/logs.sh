#!/usr/bin/env bash
# Logs of the real inspect-ai and OpenTelemetry SDK, traces to an OTLP endpoint, and a shadow of an MCP server.
set -euo pipefail
uv venv --quiet --allow-existing .venvs/logs
uv pip install --quiet --python .venvs/logs 'inspect-ai==0.3.298'
uv pip install --quiet --python .venvs/logs --prerelease allow \
    'opentelemetry-exporter-otlp-json-file==0.66b2' 'opentelemetry-sdk==1.45.3'
uv pip install --quiet --python .venv --constraint .ci/constraints.txt --editable '.[mcp,otel]'
SEATRIAL_LOG_WRITER="$PWD/.venvs/logs/bin/python" .venv/bin/pytest -m slow tests/interop tests/production
