# A small real model on the shop's tools. docs/guides/models.md says how to start it.
name: local-model
world: ../shop/shop.py:shop
tasks: tasks.yaml
trials: 1
limits: {steps: 6, seconds: 1800}

agents:
  granite:
    model: ollama/granite
    base_url: http://127.0.0.1:18434
    temperature: 0
    max_tokens: 200
    timeout: 600

conditions:
  unavailable:
    faults:
      - {kind: unavailable, tool: refund}
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
