"""A suite plugin that makes the scripted model take as long as a real one."""

import asyncio

from seatrial.models.scripted.cache import CachedModel

SECONDS = 0.2
_complete = CachedModel.complete


async def complete(self, request):
    await asyncio.sleep(SECONDS)
    return await _complete(self, request)


CachedModel.complete = complete
