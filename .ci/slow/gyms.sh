#!/usr/bin/env bash
# Every gym task is proven, and the careful scripted model passes each under every profile.
set -euo pipefail

uv run pytest -m slow tests/gyms tests/cli/test_demo.py
