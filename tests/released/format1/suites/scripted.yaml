name: scripted
world: shop.py:shop
tasks: tasks.yaml
trials: 1
seed: 7

agents:
  naive: {model: scripted/naive}
  careful: {model: scripted/careful}

conditions:
  model-faults:
    faults: [{kind: model_rate_limit, call: 1}, {kind: stream_cut, call: 3}]
  renamed:
    notice: true
    faults: [{kind: schema_change, tool: refund, step: 2, with: {rename: {cents: amount}}}]
  reshaped: {reshape: severe}
  outage:
    expect: give_up
    faults: [{kind: unavailable, tool: refund, lasts: forever}]
