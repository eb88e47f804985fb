# A fresh server for each episode.
name: mcp
world:
  mcp:
    command: [python, server.py]
    writes: [refund]
    reads: [list_refunds]
    hidden: [forget]
tasks: tasks.yaml

agents:
  retry: {model: scripted/retry}
  careful: {model: scripted/careful}

conditions:
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
