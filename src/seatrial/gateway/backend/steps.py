"""A request as a step: it passes the tool pipeline, and comes back as what the wire is to do.

Nothing here knows of sockets, so a hook in an HTTP client can use it as the proxy does.
"""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from seatrial.core.trace import Step
from seatrial.episode.running import RunningEpisode
from seatrial.episode.tools.pipeline import ToolRequest
from seatrial.episode.tools.steps import note_delivery
from seatrial.faults.registry import DryRun, ToolResult
from seatrial.gateway.backend.forms import WireReply, wire_form
from seatrial.worlds.http.messages import HttpRequest, Send
from seatrial.worlds.http.source import HttpSource, Transit, backends_in, in_transit

NOT_CARRIED_OUT = (301, 307, 308)  # the client is to send the request again, elsewhere


def backends_of(live: RunningEpisode) -> Sequence[HttpSource]:
    return backends_in(live.offered)


async def take_step(live: RunningEpisode, backend: HttpSource, request: HttpRequest, send: Send) -> WireReply:
    """Call it on the episode's event loop. Raises EpisodeOver."""
    request.accept_only_what_can_be_read()
    name, args = backend.as_call(request, among_several=len(backends_of(live)) > 1)
    call = ToolRequest(name, args, on_wire=True, over_http=True, dry_run=partial(dry_run, live.steps))
    transit = Transit(request, send)
    token = in_transit.set(transit)
    try:
        reply = await live.tools.send(call)
    finally:
        in_transit.reset(token)

    step = call.step
    form = wire_form(step, reply, transit)
    if transit.reply is not None and transit.reply.status in NOT_CARRIED_OUT:
        step.wrote = False
    if form.reply is None and step.delivery is None:
        note_delivery(step, "drop")
        live.lifecycle.listener.step(step, live.times[step.step - 1])
    return form


def dry_run(steps: Sequence[Step], step: Step, stale: bool) -> DryRun | None:
    """A backend can't be copied, so this is what a queue or a cache in front of it would answer."""
    if not stale:
        return DryRun(ToolResult(step.args), changed_state=True) if step.wrote else None
    earlier = list(takewhile(lambda each: each is not step, steps))
    last_write = max((number for number, each in enumerate(earlier, 1) if each.wrote and each.landed), default=0)
    cached = [each for each in earlier[:last_write] if each.landed and (each.tool, each.args) == (step.tool, step.args)]
    return DryRun(ToolResult(cached[-1].result), changed_state=False) if cached else None
