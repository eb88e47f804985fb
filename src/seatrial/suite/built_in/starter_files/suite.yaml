# yaml-language-server: $schema=suite.schema.json
name: bookings
world: world.py:world
tasks: tasks.yaml
trials: 20

agents:
  mine: {python: agent.py:agent}
  # A model in Seatrial's own loop. It reads OPENAI_API_KEY.
  # gpt: {model: openai/gpt-4o-mini}

# `baseline`, where nothing goes wrong, is always run too.
conditions:
  flaky:
    faults:
      - {kind: server_error, rate: 0.2}
  lost-reply:  # the booking goes through, but the agent is told that it timed out
    faults:
      - {kind: timeout, tool: book, when: after}

# With a gate, `seatrial run` exits 0 only if every rule holds.
# gate:
#   - {metric: success_rate, min: 0.8}
#   - {finding: duplicate_write, max: 0}
