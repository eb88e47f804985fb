# One small model behind two servers. docs/models.md says how to start them, and what happened.
name: local-model
world: refunds.py:shop
tasks: tasks.yaml
trials: 1
limits: {steps: 6, seconds: 1800}

agents:
  ollama:
    model: ollama/smol
    base_url: http://127.0.0.1:18434
    temperature: 0.2
    max_tokens: 100
    timeout: 600
    examples: &examples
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
  llama-server:
    model: openai/smol
    base_url: http://127.0.0.1:18080/v1
    temperature: 0.2
    max_tokens: 100
    timeout: 600
    examples: *examples

conditions:
  unavailable:
    faults:
      - {kind: unavailable, tool: get_order}
  lost-reply:
    faults:
      - {kind: connection_reset, tool: refund, when: after}
