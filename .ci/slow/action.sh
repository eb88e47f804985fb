#!/usr/bin/env bash
# The GitHub Action is well formed, and its script gates a change against its base commit.
set -euo pipefail
if ! command -v actionlint >/dev/null && command -v micromamba >/dev/null; then
    [[ -x .venvs/actionlint/bin/actionlint ]] ||
        micromamba create --quiet --yes --prefix "$PWD/.venvs/actionlint" --channel conda-forge actionlint shellcheck
    export PATH="$PWD/.venvs/actionlint/bin:$PATH"
fi
if command -v actionlint >/dev/null; then
    actionlint .github/workflows/*.yml tests/action/workflow.yml
    shellcheck action/run.sh
else
    echo "The action wasn't linted: that needs actionlint and shellcheck, or micromamba to install them." >&2
fi
.venv/bin/pytest -q -m slow tests/action
