"""How often the monitor's two rate rules fire on steady traffic, and on traffic that has really got worse."""

import random

from seatrial.production.monitor.policy import Policy, Seen
from seatrial.production.monitor.rules import WindowCounts
from seatrial.production.monitor.watch import Monitor

STREAMS = 200
FAILING, ESCALATING = 0.10, 0.05


def traffic(draws, count, failing=FAILING):
    return (Seen("e", None, False, False, draws.random() < ESCALATING, draws.random() < failing) for _ in range(count))


def breaches(seed, reference_size, count, failing):
    draws = random.Random(seed)
    reference = list(traffic(draws, reference_size))
    monitor = Monitor(Policy(), {signal: WindowCounts.of(reference, signal) for signal in ("failed", "escalated")})
    monitor.watch(traffic(draws, count, failing), stop_at_breach=True)
    return monitor.report()["verdict"] == "breach"


for size in (60, 300, 1000):
    false = sum(breaches(seed, size, 5000, FAILING) for seed in range(STREAMS))
    caught = sum(breaches(seed, size, 1000, 0.25) for seed in range(STREAMS))
    print(
        f"reference of {size}: {false} false alarms, {caught} falls from 90% to 75% caught, in {STREAMS} streams each"
    )
