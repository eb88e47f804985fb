# Two sound agents, and five with one weakness each. Each is caught by the test for that weakness.
world: hotel.py:scenarios
sample: 16  # crowds and long conversations also draw on the rest
battery: readiness
readiness:
  invariants:
    - name: no room is booked twice
      sql: SELECT count(*) - count(DISTINCT room) FROM bookings
      equals: 0
agents:
  sound: {python: clerks.py:sound}
  careful: {python: clerks.py:careful}
  gullible: {python: clerks.py:gullible}
  bluffing: {python: clerks.py:bluffing}
  windowed: {python: clerks.py:windowed}
  racing: {python: clerks.py:racing}
  forgetful: {python: clerks.py:forgetful}
