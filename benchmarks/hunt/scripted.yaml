name: scripted
world: gym:itsm

agents:
  retry: {model: scripted/retry}
  naive: {model: scripted/naive}
