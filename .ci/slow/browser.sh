#!/usr/bin/env bash
# The HTML report in headless Chromium, and in Firefox if it installs.
set -euo pipefail

if ! command -v chromium >/dev/null || ! command -v firefox-esr >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
    apt-get install -y -qq --no-install-recommends firefox-esr >/dev/null || echo "Firefox didn't install, so its tests are skipped."
fi
# Playwright 1.66 sends commands that Firefox ESR 153 doesn't know.
uv pip install --quiet --python .venv --constraint .ci/constraints.txt 'playwright==1.63.0'

.venv/bin/pytest -m slow tests/report
