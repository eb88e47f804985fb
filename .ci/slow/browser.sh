#!/usr/bin/env bash
# The HTML report in headless Chromium.
set -euo pipefail

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
uv pip install --quiet --python .venv --constraint .ci/constraints.txt 'playwright==1.66.1'

.venv/bin/pytest -m slow tests/report
