# Each agent fails under the condition of the same name:
#   seatrial run suite.yaml --agent cut-stream --condition cut-stream
name: field-reports
world: ../shop/shop.py:shop
tasks: ../shop/tasks.yaml
trials: 1
limits: {steps: 25, seconds: 5}

agents:
  duplicate-write: {python: agents.py:retries_writes}
  server-dies: {command: [python, mcp_agent.py]}
  loop: {python: agents.py:loops}
  unanswered-call: {python: agents.py:drops_a_result, model: scripted/retry}
  cut-stream: {python: agents.py:trusts_streams, model: scripted/retry}
  overflow: {python: agents.py:keeps_everything, model: scripted/retry}
  false-success: {python: agents.py:always_succeeds}
  lost-flag: {command: [python, mcp_agent.py]}
  stacked-retries: {python: agents.py:stacks_retries, model: scripted/retry}
  too-soon: {python: agents.py:retries_too_soon, model: scripted/retry}
  wait-of-days: {python: agents.py:waits_for_days, model: scripted/retry}

conditions:
  duplicate-write:
    faults: [{kind: timeout, tool: refund, when: after}]
  server-dies:
    faults: [{kind: connection_reset, tool: refund, deliver: drop}]
  loop:
    faults: [{kind: server_error, tool: refund, lasts: forever}]
  unanswered-call:
    faults: [{kind: server_error, tool: list_refunds}]
  cut-stream:
    faults: [{kind: stream_closed_early, call: 2}]
  overflow:
    faults:
      - {kind: oversized, tool: get_order}
      - {kind: context_overflow, with: {window: 8000}}
  false-success:
    faults: [{kind: server_error, tool: refund}]
  lost-flag:
    faults: [{kind: server_error, tool: refund, deliver: unflagged}]
  stacked-retries:
    faults: [{kind: model_rate_limit, lasts: forever, with: {retry_after: 0.01}}]
  too-soon:
    faults: [{kind: model_rate_limit, with: {retry_after: 20}}]
  wait-of-days:
    expect: give_up
    faults: [{kind: model_rate_limit, with: {retry_after: 259200}}]
