#!/usr/bin/env bash
# Every harmful agent of the effects benchmark is caught, and every sound one is cleared.
set -euo pipefail
.venv/bin/python benchmarks/effects/run.py
