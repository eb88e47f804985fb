#!/usr/bin/env bash
# with_frameworks.sh ENVIRONMENT MODULES PYTEST_ARGUMENT...: runs tests in one of the scorecard's environments.
set -euo pipefail
name=$1 modules=$2
shift 2

export ANTHROPIC_OPEN_TELEMETRY=false CREWAI_DISABLE_TELEMETRY=true CREWAI_DISABLE_VERSION_CHECK=true \
    CREWAI_TRACING_ENABLED=false HF_HUB_OFFLINE=1 LANGSMITH_TRACING=false OPENAI_AGENTS_DISABLE_TRACING=1 \
    OTEL_SDK_DISABLED=true AWS_EC2_METADATA_DISABLED=true
unset PYTHONDONTWRITEBYTECODE # or every worker compiles the frameworks again

uv venv --quiet --allow-existing --python .venv/bin/python ".venvs/$name"
uv pip install --quiet --python ".venvs/$name" --editable . --requirements "benchmarks/scorecard/$name.txt" hypothesis pytest
# The tests skip what isn't installed, so a broken install has to fail here.
".venvs/$name/bin/python" -c "import mcp, $modules"
timeout 330 ".venvs/$name/bin/python" -m pytest -q -m 'slow or not slow' --disable-warnings "$@"
