name: any-language
world: ../shop/shop.py:shop
tasks: ../shop/tasks.yaml
trials: 1

agents:
  node: {command: [node, agent.mjs]}
  mcp: {command: [python, mcp_agent.py], model: scripted/careful}

conditions:
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
  dropped-connection:
    faults:
      - {kind: connection_reset, tool: refund, when: after, deliver: drop}
