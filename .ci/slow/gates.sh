#!/usr/bin/env bash
# The gate's simulations still run, and early stopping still saves two thirds. docs/project/measurements.md has them at full size.
set -euo pipefail
.venv/bin/python benchmarks/gates/early_stopping.py 5
