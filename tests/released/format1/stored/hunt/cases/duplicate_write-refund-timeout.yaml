# A failure that Seatrial found. `seatrial replay` on this file exits 1 until the agent is fixed.
format: 1
summary: When the reply to `refund` is lost, the agent repeats `refund`, and it takes effect twice.
fix: When a write gets no clear reply, read the state before trying again, or send an idempotency key.
suite: ../../../suites/shop.yaml
agent: hasty
task_id: refund-A1
finding: duplicate_write
faults:
  - {kind: timeout, tool: refund, call: 1, when: after}
reproduced: {failed: 5, trials: 5}
without_faults: {failed: 0, trials: 5}
episode: hasty/refund-A1/confirm/0
