#!/usr/bin/env bash
# `seatrial try` on real clients: the Stripe SDK against localstripe, requests, httpx, Node's fetch and the Vercel AI SDK.
set -euo pipefail

if ! command -v npm >/dev/null || ! command -v curl >/dev/null; then
    bash .ci/apt.sh nodejs npm curl
fi
uv venv --quiet --allow-existing .venvs/wire
uv pip install --quiet --compile-bytecode --python .venvs/wire \
    stripe==17.2.0 localstripe==1.15.10 requests==2.34.2 httpx==0.29.0 certifi
npm install --silent --no-audit --no-fund --no-package-lock --prefix .venvs/wire-node \
    ai@6.0.347 @ai-sdk/openai-compatible@2.0.92 zod@4.6.7

WIRE_PYTHON=$PWD/.venvs/wire/bin/python WIRE_NODE_MODULES=$PWD/.venvs/wire-node/node_modules \
    uv run pytest -m slow -n 3 tests/hunt/trying
