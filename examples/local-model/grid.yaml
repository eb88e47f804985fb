# The grid on a small model. All of it takes hours on a CPU, so narrow it with --agent, --task and --condition.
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
