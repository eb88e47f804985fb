# The grid on a small model. docs/project/measurements.md has the part that was run, and what happened.
name: local-grid
world: ../shop/shop.py:shop
tasks: tasks.yaml
trials: 1
battery: grid
limits: {steps: 6, seconds: 3600}

agents:
  react: &granite
    model: ollama/granite
    base_url: http://127.0.0.1:18434
    temperature: 0
    max_tokens: 200
    timeout: 600
  planner: {<<: *granite, scaffold: planner}
  decomposing: {<<: *granite, scaffold: decomposing}
  reflective: {<<: *granite, scaffold: reflective}
  react-json: {<<: *granite, output: json}
