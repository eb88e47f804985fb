#!/usr/bin/env bash
# The examples in the guides and on the architecture page do what their pages say.
set -euo pipefail
.venv/bin/pytest -q -m slow -n 2 tests/test_manual.py
