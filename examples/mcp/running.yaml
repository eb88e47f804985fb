# One server, reset before each episode. Start it first: python server.py 8000
name: mcp-running
world:
  mcp:
    url: http://127.0.0.1:8000/mcp
    reset: {tool: forget}
    writes: [refund]
    reads: [list_refunds]
tasks: tasks.yaml

agents:
  retry: {model: scripted/retry}
  careful: {model: scripted/careful}

conditions:
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
