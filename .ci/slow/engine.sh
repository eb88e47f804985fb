#!/usr/bin/env bash
# The engine on a real Ray cluster of two nodes, and under hangs, crashes and kills.
set -euo pipefail
uv venv --quiet --allow-existing .venvs/ray
uv pip install --quiet --python .venvs/ray --constraint .ci/constraints.txt --editable '.[ray]' pytest hypothesis
.venvs/ray/bin/pytest -q -m slow tests/engine
