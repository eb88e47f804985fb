#!/usr/bin/env bash
# Every harmful agent of the effects benchmark is caught, and every sound one is cleared.
# Every outcome on a sample of the gyms agrees with the records that its episode changed.
set -euo pipefail
.venv/bin/python benchmarks/effects/run.py
.venv/bin/python benchmarks/effects/gyms.py 100
