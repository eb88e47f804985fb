#!/usr/bin/env bash
# Logs of the real inspect-ai and instrumentations, traces to an OTLP endpoint, and a shadow of an MCP server.
set -euo pipefail
uv venv --quiet --allow-existing .venvs/logs
uv pip install --quiet --python .venvs/logs 'inspect-ai==0.3.298'
uv pip install --quiet --python .venvs/logs --prerelease allow \
    'opentelemetry-exporter-otlp-json-file==0.66b2' 'opentelemetry-sdk==1.45.3'

# The OpenAI instrumentation doesn't import with any later opentelemetry-util-genai.
uv venv --quiet --allow-existing .venvs/spans
uv pip install --quiet --python .venvs/spans 'opentelemetry-sdk==1.46.1' 'opentelemetry-exporter-otlp-proto-http==1.46.1' \
    'opentelemetry-instrumentation-openai-v2==2.4b0' 'opentelemetry-util-genai==0.4b0' \
    'openinference-instrumentation-openai==0.1.81' 'openinference-instrumentation-openai-agents==2.6.0' \
    'openinference-instrumentation-langchain==0.1.90' 'langchain==1.7.1' 'langchain-openai==1.8.11' 'openai-agents==0.28.0'
uv venv --quiet --allow-existing .venvs/adk
uv pip install --quiet --python .venvs/adk 'google-adk==2.17.1' opentelemetry-exporter-otlp-proto-http

uv pip install --quiet --python .venv --constraint .ci/constraints.txt --requirements pyproject.toml --extra mcp --extra otel
export SEATRIAL_LOG_WRITER="$PWD/.venvs/logs/bin/python"
export SEATRIAL_SPAN_WRITER="$PWD/.venvs/spans/bin/python"
export SEATRIAL_ADK_WRITER="$PWD/.venvs/adk/bin/python"
.venv/bin/pytest -m slow tests/interop tests/production
