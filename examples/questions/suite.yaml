# Two made-up questions in GAIA's layout.
world: adder.py:world
tasks: metadata.jsonl

agents:
  adder: {python: adder.py:agent}
