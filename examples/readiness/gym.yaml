# The readiness battery on a gym, offline. Name a real model in place of the script to learn about that model.
world: gym:itsm
sample: 12
battery: readiness
agents:
  careful: {model: scripted/careful}
