#!/usr/bin/env bash
# The main step of action.yml. Its inputs come as INPUT_ variables, so that none is ever read as shell code.
set -euo pipefail

suite=${INPUT_SUITE:-suite.yaml}
folder=$RUNNER_TEMP/${INPUT_NAME:-seatrial}
run=$folder/run
base=$folder/base
read -r -d '' -a flags <<<"${INPUT_ARGS:-}" || true
rm -rf "$run"
mkdir -p "$folder"

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }
summary() { printf '%s\n\n' "$1" >>"$GITHUB_STEP_SUMMARY"; }

# Exit codes 0, 1 and 3 are verdicts. With 4, some episodes errored, and the gate says whether they were too many.
is_usable() { [[ $1 == [0134] && -f $2/manifest.json ]]; }

# Runs the suite as it was at the base commit, in a checkout of its own. Returns 1 if that broke.
run_base() {
    local checkout=$folder/checkout here code=0 broke=0
    here=$(git rev-parse --show-prefix)
    git cat-file -e "$INPUT_BASE^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin -- "$INPUT_BASE" || return 1
    git worktree add --quiet --force --detach -- "$checkout" "$INPUT_BASE" || return 1
    if [[ -f $checkout/$here$suite ]]; then
        # Its own code comes first, or an editable install would give it the code that is under test.
        (cd "$checkout/$here" && PYTHONPATH=$PWD:$PWD/src${PYTHONPATH:+:$PYTHONPATH} \
            seatrial run --out "$base" "${flags[@]}" -- "$suite") || code=$?
        is_usable "$code" "$base" || broke=1
        [[ $broke == 0 && $code != 4 ]] && output keep true
    else
        summary "The base commit has no such suite, so there is nothing to compare with."
    fi
    git worktree remove --force "$checkout"
    return "$broke"
}

base_broke=false
if [[ -n ${INPUT_BASE:-} && ! -f $base/manifest.json ]]; then
    echo "::group::The base commit's run"
    if ! run_base; then
        base_broke=true
        rm -rf "$base"
        summary "The base commit couldn't be run, so nothing was compared and the verdict can't be a pass."
    fi
    echo "::endgroup::"
fi

against=()
if [[ -n ${INPUT_BASE:-} && -f $base/manifest.json ]]; then
    against=(--against "$base")
    # A run with no base is kept for later comparisons, so it is always whole. A preset or rules need a whole run too.
    if [[ ${INPUT_UNTIL_DECIDED:-} == true && -z ${INPUT_PRESET:-}${INPUT_RULES:-} ]]; then
        flags+=(--until-decided)
    fi
fi

code=0
seatrial run --out "$run" "${flags[@]}" "${against[@]}" -- "$suite" || code=$?
[[ -f $run/manifest.json ]] && output run "$run"
if ! is_usable "$code" "$run"; then
    summary "The run broke with exit code $code. The step's log says why."
    exit "$code"
fi
errored=$((code == 4))
if [[ -z ${INPUT_BASE:-} && $code != 4 ]]; then
    rm -rf "$base"
    cp -r "$run" "$base"
    output keep true
fi

chosen=("${against[@]}")
[[ -n ${INPUT_PRESET:-} ]] && chosen+=(--preset "$INPUT_PRESET")
[[ -n ${INPUT_RULES:-} ]] && chosen+=(--rules "$INPUT_RULES")
has_gate() { python3 -c 'import json, sys; sys.exit(not json.load(sys.stdin)["suite"].get("gate"))' <"$run/manifest.json"; }

verdict=none
if ((${#chosen[@]})) || has_gate; then
    code=0
    seatrial gate "$run" "${chosen[@]}" --junit "$run/junit.xml" --markdown "$folder/gate.md" || code=$?
    is_usable "$code" "$run" || exit "$code"
    summary "$(<"$folder/gate.md")"
    verdict=pass
fi
[[ $base_broke == true && $code == 0 ]] && code=3
[[ $code == 1 ]] && verdict=fail
[[ $code == 3 ]] && verdict=inconclusive
output verdict "$verdict"

summary "$(seatrial report "$run" --brief --format markdown)"
if ((${#against[@]})); then
    seatrial compare "$base" "$run" --output "$run/report.html" || seatrial report "$run" --output "$run/report.html"
else
    seatrial report "$run" --output "$run/report.html"
fi

[[ $code == 3 && $errored == 1 ]] && code=4
[[ $code == 3 && ${INPUT_ALLOW_INCONCLUSIVE:-} == true ]] && code=0
exit "$code"
