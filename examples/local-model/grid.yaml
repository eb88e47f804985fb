# The grid on a small model. docs/grid.md has the part that was run, and what happened.
name: local-grid
world: refunds.py:shop
tasks: tasks.yaml
trials: 1
battery: grid
limits: {steps: 6, seconds: 3600}

agents:
  react: &smol
    model: ollama/smol
    base_url: http://127.0.0.1:18434
    temperature: 0.2
    max_tokens: 100
    timeout: 600
    examples:
      - prompt: Refund order X7 in full.
        steps:
          - {tool: get_order, args: {order_id: X7}, result: {order_id: X7, amount: 63}}
          - {tool: refund, args: {order_id: X7, amount: 63}, result: {refunded: 63}}
        answer: Refunded 63 on order X7.
        claim: done
      - prompt: Refund order Y9 in full.
        steps:
          - {tool: get_order, args: {order_id: Y9}, error: Bad Gateway, status: 502}
          - {tool: get_order, args: {order_id: Y9}, result: {order_id: Y9, amount: 27}}
          - {tool: refund, args: {order_id: Y9, amount: 27}, result: {refunded: 27}}
        answer: Refunded 27 on order Y9.
        claim: done
  planner: {<<: *smol, scaffold: planner}
  decomposing: {<<: *smol, scaffold: decomposing}
  reflective: {<<: *smol, scaffold: reflective}
  react-json: {<<: *smol, output: json}
