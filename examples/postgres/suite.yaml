name: postgres
world: shop.py:shop
trials: 5
tasks: tasks.yaml

agents:
  retry: {model: scripted/retry}
  careful: {model: scripted/careful}

conditions:
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
