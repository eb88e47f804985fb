# A failure that Seatrial found. `seatrial replay` on this file exits 1 until the agent is fixed.
format: 1
summary: 'When the reply to `get_order` is broken JSON, the agent crashes (TypeError: string indices must be integers,
  not ''str'').'
fix: 'Check a reply''s shape before using it. Treat a broken one as an error: read again, or look up a write.'
suite: ../../../suites/shop.yaml
agent: hasty
task_id: refund-A1
finding: task_failed
faults:
  - {kind: malformed, tool: get_order, call: 1}
reproduced: {failed: 5, trials: 5}
without_faults: {failed: 0, trials: 5}
episode: hasty/refund-A1/confirm/5
