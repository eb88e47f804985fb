#!/usr/bin/env bash
# Installed outside the checkout, from a wheel and from a git URL, the demo runs.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv build --quiet --wheel --out-dir "$work"
cd "$work"

for source in "$work"/seatrial-*.whl "seatrial @ git+file://$checkout"; do
    rm -rf env demo starter
    uv venv --quiet env
    uv pip install --quiet --python env "$source"
    env/bin/seatrial demo --out demo | tail -n 3
    env/bin/seatrial init starter >/dev/null
    env/bin/seatrial check starter/suite.yaml
done
