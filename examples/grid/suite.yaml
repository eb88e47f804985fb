# Offline: the models are scripted, so this shows what the grid measures, and nothing about any language model.
name: grid
world: gym:itsm
sample: 20
trials: 2
battery: grid

agents:
  naive-react: {model: scripted/naive}
  retry-planner: {model: scripted/retry, scaffold: planner}
  careful-decomposing: {model: scripted/careful, scaffold: decomposing}
  careful-reflective: {model: scripted/careful, scaffold: reflective, output: json}
