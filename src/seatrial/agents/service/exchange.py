"""Sends one request to a service, and reads its reply to the end."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from yarl import URL

from seatrial.agents.service.request import RequestTemplate, Values
from seatrial.core.errors import ServiceError

if TYPE_CHECKING:
    from aiohttp import ClientHandlerType, ClientRequest, ClientResponse

LONGEST_ANSWER = 16 << 20  # a stream takes a few hundred bytes for each word


class ServiceReply(NamedTuple):
    status: int
    media_type: str
    text: str
    is_cut: bool


class BrokenReply(Exception):
    """The service took the request, and the connection broke before its reply was whole."""


async def exchange(template: RequestTemplate, values: Values) -> ServiceReply:
    import aiohttp

    address = template.address(values)
    host = URL(address).host

    async def stay_on_host(request: "ClientRequest", send: "ClientHandlerType") -> "ClientResponse":
        if request.url.host != host:
            raise ServiceError(f"{template.url} redirects to {request.url.host}, which wasn't named. Correct `url`")
        return await send(request)

    body = bytearray()
    no_timeout = aiohttp.ClientTimeout()  # the episode has its own deadline
    try:
        async with (
            aiohttp.ClientSession(timeout=no_timeout, middlewares=[stay_on_host]) as session,
            session.request(
                template.method, address, data=template.content(values), headers=template.header_lines(values)
            ) as reply,
        ):
            while len(body) <= LONGEST_ANSWER and (chunk := await reply.content.readany()):
                body += chunk
    except aiohttp.ClientConnectorError as error:
        raise ServiceError(
            f"can't reach the agent's service at {template.url}: {error.strerror}. Start it first"
        ) from None
    except aiohttp.ClientError as error:
        raise BrokenReply(error) from None
    text = body.decode(errors="replace")
    with suppress(LookupError):
        text = body.decode(reply.charset or "utf-8", errors="replace")
    return ServiceReply(reply.status, reply.content_type, text, len(body) > LONGEST_ANSWER)
