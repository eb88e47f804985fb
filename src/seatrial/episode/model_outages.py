"""Makes a model's outage last for each of the requests that are in flight together.

`lasts: 3` is meant to outlast a client's two retries. Three parallel requests, such as an agent's and its guardrails',
would otherwise take one error each, and all get through on their first retry.
"""

import asyncio
from dataclasses import dataclass, replace

from seatrial.faults.injector import DueFault

_HOLD_S = 0.05  # real time, for requests that were sent together to arrive


@dataclass(slots=True)
class _Failing:
    """A request that an outage has reached, with its retries."""

    due: DueFault
    lasts: int
    errors: int = 0
    held: int = 0  # its errors that haven't been sent yet
    copies: int = 1  # the most that were ever held at once, since parallel requests may be identical
    is_parallel: bool = False


class ParallelOutages:
    """Requests are known by their digests. The schedule counts every request as ever, and this only adds errors.

    A request is parallel if it arrives while another's error is being held, or if its client says that it is a retry
    and another request has come in between. Neither can happen to requests that are sent one after another, so they
    meet exactly the scheduled errors. A request that joins late fails only as often as the others still will, so an
    outage always ends.
    """

    def __init__(self) -> None:
        self._failing: dict[str, _Failing] = {}
        self._last: str | None = None

    def arrive(self, digest: str, is_retry: bool) -> DueFault | None:
        """The outage that still lasts for this request, whatever the schedule says."""
        held = next((each for each in self._failing.values() if each.held), None)
        interleaved = is_retry and digest in self._failing and digest != self._last
        self._last = digest
        if held is not None and digest not in self._failing:
            self._failing[digest] = _Failing(held.due, held.lasts, errors=(held.errors - 1) // held.copies)
        if held is not None or interleaved:
            for each in self._failing.values():
                each.is_parallel = True
        own = self._failing.get(digest)
        if own is None or not own.is_parallel:
            return None
        own.copies = max(own.copies, own.held + 1)
        return own.due if own.errors < own.lasts * own.copies else None

    def failed(self, digest: str, due: DueFault) -> None:
        lasts = due.resolved.fault.lasts
        if isinstance(lasts, int) and lasts > 1 and due.resolved.size_limit is None:
            self._failing.setdefault(digest, _Failing(replace(due, scheduled=False), lasts)).errors += 1

    def got_through(self, digest: str) -> None:
        """An outage that no other request shared is over for all."""
        self._failing = {key: each for key, each in self._failing.items() if key != digest and each.is_parallel}

    async def hold(self, digest: str) -> None:
        """Keeps an injected error back for a moment. An error that came at once would overlap with nothing."""
        if (own := self._failing.get(digest)) is None:
            return
        own.held += 1
        try:
            await asyncio.sleep(_HOLD_S)
        finally:
            own.held -= 1
