name: refunds
world: shop.py:shop
tasks: tasks.yaml
trials: 3
seed: 7

agents:
  hasty: {python: agents.py:hasty}
  careful: {python: agents.py:careful}

conditions:
  flaky:
    faults:
      - {kind: server_error, rate: 0.2}
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, call: 1, when: after}
