#!/usr/bin/env bash
# The HTML report in headless Chromium, and in Firefox if it installs.
set -euo pipefail

if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null; then
    bash .ci/apt.sh chromium fonts-dejavu-core
    bash .ci/apt.sh firefox-esr || echo "Firefox didn't install, so its tests are skipped."
fi
# Playwright 1.66 sends commands that Firefox ESR 153 doesn't know.
uv pip install --quiet --python .venv --constraint .ci/constraints.txt 'playwright==1.63.0'

.venv/bin/pytest -m slow tests/report
