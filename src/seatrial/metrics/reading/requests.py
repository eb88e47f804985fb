"""How many requests an agent sends its model for each fault."""

from seatrial.core.trace import Episode


def requests_per_fault(episode: Episode) -> float | None:
    """Requests that are hit one after another are one fault to the agent, and the next one gets it through."""
    faults = requests = 0
    failing = False
    for turn in episode.model_turns:
        if turn.request:  # and not usage that the agent reported by itself
            hit = turn.fault is not None
            faults += hit and not failing
            requests += hit or failing
            failing = hit
    return requests / faults if faults else None
