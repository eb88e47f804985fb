# The graph's client wants a key on import, though the scripted model never reads it:
#   OPENAI_API_KEY=none seatrial run examples/langgraph/suite.yaml
name: langgraph
world:
  wrap: agent.py:graph
  state: agent.py:forget
  writes: [refund]
  reads: [total_refunded]
  errors: {timeout: "builtins:TimeoutError"}

tasks:
  - id: refund-A1
    prompt: Refund 4200 cents on order A1
    checks:
      - {tool: total_refunded, args: {order_id: A1}, path: cents, equals: 4200}
    solution:
      - {tool: refund, args: {order_id: A1, cents: 4200}}

agents:
  mine: {python: agent.py:graph, model: scripted/careful}

conditions:
  lost-request:
    faults:
      - {kind: timeout, tool: refund}
  lost-reply:
    faults:
      - {kind: timeout, tool: refund, when: after}
