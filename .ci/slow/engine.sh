#!/usr/bin/env bash
# The engine on a real Ray cluster of two nodes, and the hangs that take longest to kill.
set -euo pipefail
uv venv --quiet --allow-existing .venvs/ray
uv pip install --quiet --python .venvs/ray --constraint .ci/constraints.txt --editable '.[ray]' pytest hypothesis
.venvs/ray/bin/pytest -q -m slow tests/engine
