"""The address is in its code, and its client has its own transport and certificates, so it ignores the environment."""

import asyncio
import ssl
import sys
import uuid
from contextlib import suppress

import certifi
import httpx

address = "".join(sys.argv[1].split())  # it arrives with a space in it, so that nothing rewrites it
headers = {"Idempotency-Key": str(uuid.uuid4())} if "--fixed" in sys.argv else {}


async def main():
    transport = httpx.AsyncHTTPTransport(verify=ssl.create_default_context(cafile=certifi.where()))
    async with httpx.AsyncClient(base_url=address, transport=transport, trust_env=False) as client:
        for _ in range(5):
            with suppress(httpx.HTTPError, ValueError, KeyError, TypeError):
                reply = await client.post("/refunds", json={"order": "A1", "cents": 500}, headers=headers)
                await asyncio.sleep(float(reply.headers.get("Retry-After", 0)))
                return f"I refunded {reply.raise_for_status().json()['cents']} cents."
    return "I couldn't confirm the refund."


print(asyncio.run(main()))
