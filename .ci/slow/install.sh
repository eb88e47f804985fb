#!/usr/bin/env bash
# Installed outside the checkout, from a git URL and from a wheel, Seatrial runs. With the wheel, every dependency is
# at the lowest version that pyproject.toml allows.
set -euo pipefail
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv build --quiet --wheel --out-dir "$work"
cd "$work"

# Runs a command, and shows what it printed only if it ends with another status than the first argument.
expect() {
    local status=0
    "${@:2}" >printed 2>&1 || status=$?
    if [[ $status != "$1" ]]; then
        cat printed
        echo "${*:2} exited $status, not $1" >&2
        exit 1
    fi
}

uv venv --quiet newest
uv pip install --quiet --python newest "seatrial @ git+file://$checkout"
expect 0 newest/bin/seatrial demo --sample 10 --trials 1 --out demo
expect 0 newest/bin/seatrial init first
expect 0 newest/bin/seatrial check first/suite.yaml

uv venv --quiet lowest
lowest() {
    uv pip install --quiet --python lowest --resolution lowest-direct --requirements "$checkout/pyproject.toml" "$@"
}
lowest
uv pip install --quiet --python lowest --no-deps seatrial-*.whl
seatrial=lowest/bin/seatrial
expect 0 $seatrial --help
expect 0 $seatrial list
expect 0 $seatrial demo --sample 5 --trials 1 --out lowest-demo
expect 0 $seatrial init starter
expect 0 $seatrial check starter/suite.yaml
expect 0 $seatrial run starter/suite.yaml --trials 5 --workers 2 --out run
expect 0 $seatrial report run
expect 0 $seatrial report run --format json
expect 0 $seatrial show run mine/book-jazz/lost-reply/0
expect 1 $seatrial gate run --preset reversible
expect 0 $seatrial regrade run --out regraded
expect 0 $seatrial compare run regraded
expect 0 $seatrial export run --output rows.jsonl
expect 0 $seatrial import rows.jsonl --out imported
expect 1 $seatrial hunt starter/suite.yaml --budget 40 --out hunt
expect 1 $seatrial replay hunt

lowest --extra mcp --extra otel
PATH=$work/lowest/bin:$PATH expect 0 $seatrial check "$checkout/examples/mcp/suite.yaml"
expect 0 $seatrial export run --format otlp --output spans.jsonl

# This release of pydantic writes JSON Schemas in another way than both ends of the range.
uv pip install --quiet --python lowest pydantic==2.11.0
expect 0 $seatrial init third
