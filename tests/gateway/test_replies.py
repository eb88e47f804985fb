import asyncio

import pytest
from aiohttp import StreamReader
from aiohttp.base_protocol import BaseProtocol
from aiohttp.test_utils import make_mocked_request

from seatrial.gateway import replies


def test_a_connection_that_closed_before_its_body_was_read_is_a_client_that_left():
    """As when an agent crashes with a guardrail's request on its way. Any other error would be blamed on the proxy."""

    async def read():
        loop = asyncio.get_running_loop()
        body = StreamReader(BaseProtocol(loop), 1024, loop=loop)
        await replies.read(make_mocked_request("POST", "/", payload=body), 1024)

    with pytest.raises(ConnectionError):
        asyncio.run(read())
