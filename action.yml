name: Seatrial
description: Stress-test an agent, hold it against the base branch's run, and write the summary, JUnit and the report.
branding: {icon: anchor, color: blue}

inputs:
  suite:
    description: The suite file.
    default: suite.yaml
  base:
    description: The commit to compare with. An empty one means no comparison.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  preset:
    description: A preset to gate by, in place of the suite's own gate.
    default: ""
  rules:
    description: A file of rules to gate by, in place of the suite's own gate.
    default: ""
  until-decided:
    description: Stop as soon as the comparison and the suite's gate are decided.
    default: "false"
  args:
    description: More flags for `seatrial run`, such as --max-cost 5. They apply to the base commit's run too.
    default: ""
  allow-inconclusive:
    description: Let the job pass when the verdict is inconclusive.
    default: "false"
  name:
    description: The name of the artifact and the cache. Give each suite of a workflow its own.
    default: seatrial

outputs:
  verdict:
    description: pass, fail, inconclusive, or none if there was nothing to gate by.
    value: ${{ steps.gate.outputs.verdict }}
  run:
    description: The run's folder, which also holds report.html and junit.xml.
    value: ${{ steps.gate.outputs.run }}

runs:
  using: composite
  steps:
    - name: Install Seatrial, unless the job has it
      shell: bash
      run: command -v seatrial || python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Restore the base commit's run
      if: inputs.base != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/base
        key: ${{ inputs.name }}-${{ inputs.base }}

    - name: Run and gate
      id: gate
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PRESET: ${{ inputs.preset }}
        INPUT_RULES: ${{ inputs.rules }}
        INPUT_UNTIL_DECIDED: ${{ inputs.until-decided }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_ALLOW_INCONCLUSIVE: ${{ inputs.allow-inconclusive }}
        INPUT_NAME: ${{ inputs.name }}

    - name: Keep a run for later comparisons
      if: ${{ !cancelled() && steps.gate.outputs.keep == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/base
        key: ${{ inputs.name }}-${{ inputs.base || github.sha }}

    - name: Upload the run
      if: ${{ !cancelled() && steps.gate.outputs.run != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.gate.outputs.run }}
