#!/usr/bin/env bash
# The tests that start many commands: stored runs of earlier releases, the batteries, and running a suite.
set -euo pipefail
.venv/bin/pytest -q -m slow tests/released tests/batteries tests/cli/test_running.py
