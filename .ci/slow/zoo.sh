#!/usr/bin/env bash
# The hunt finds every defect in the zoo, at its smallest, and blames no sound agent. docs/project/measurements.md has all 20 seeds.
set -euo pipefail
.venv/bin/python benchmarks/hunt/run.py --seeds 2 --no-random
.venv/bin/pytest -q -m slow tests/hunt
