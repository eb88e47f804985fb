name: readiness
world: hotel.py:scenarios
sample: 16
trials: 1
battery: readiness
readiness:
  tests: [inputs, concurrency, conversation]
  invariants:
    - name: no room is booked twice
      sql: SELECT count(*) - count(DISTINCT room) FROM bookings
      equals: 0
agents:
  racing: {python: clerks.py:racing}
