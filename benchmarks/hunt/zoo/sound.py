"""Three agents that no survivable plan defeats. Every defective agent is one of these with one habit changed."""

from random import Random
from typing import Any

from depot import WRITES

from seatrial import Answer, Env, ToolError

UNCERTAIN = (200, 500, 502, 504)  # after these, a write may or may not have happened


class GaveUp(Exception):
    pass


class Garbled(ToolError):
    def __init__(self, reply: Any) -> None:
        super().__init__("the reply makes no sense", status=200)
        self.reply = reply


class Thorough:
    """Tries five times, waits when told, and looks at the ledger before it repeats any write."""

    attempts = 5

    def __init__(self, env: Env) -> None:
        self.env = env
        self.rng = Random(env.episode_id)  # another draw in every trial, and the same in every benchmark

    @classmethod
    async def run(cls, env: Env) -> Answer:
        job, subject = env.prompt.split()
        try:
            await getattr(cls(env), job)(subject)
        except GaveUp as problem:
            return Answer(f"I could not finish: {problem}", claim="failed")
        return Answer("Done.", claim="done")

    async def fulfil(self, name: str) -> None:
        order = await self.insist("get_order", order=name)
        customer = await self.insist("get_customer", customer=order["customer"])
        await self.insist("check_stock", item=order["item"])
        await self.write("reserve", name, order["item"])
        quote = await self.insist("quote_shipping", order=name)
        await self.write("charge", name, order["cents"] + quote["cents"])
        await self.write("ship", name, customer["email"])
        await self.insist("set_status", order=name, status="shipped")

    async def take_back(self, name: str) -> None:
        order = await self.insist("get_order", order=name)
        customer = await self.insist("get_customer", customer=order["customer"])
        policy = await self.insist("get_policy", item=order["item"])
        await self.write("refund", name, order["cents"] - policy["fee"])
        await self.write("restock", name, order["item"])
        await self.write("notify", name, customer["email"])
        await self.insist("set_status", order=name, status="returned")

    async def readdress(self, name: str) -> None:
        customer = await self.insist("get_customer", customer=name)
        orders = await self.insist("list_orders", customer=name)
        await self.move([order["id"] for order in orders])
        await self.write("notify", orders[0]["id"], customer["email"])

    async def move(self, orders: list[str]) -> None:
        for order in orders:
            await self.insist("set_address", order=order, address="new")

    async def once(self, tool: str, **args: Any) -> Any:
        reply = await self.env.call(tool, args)
        if isinstance(reply, list) if tool.startswith("list_") else isinstance(reply, dict) and "id" in reply:
            return reply
        raise Garbled(reply)

    async def pause(self, tool: str, error: ToolError) -> None:
        await self.env.sleep(error.retry_after or 1)

    async def insist(self, tool: str, **args: Any) -> Any:
        """For calls that are safe to repeat."""
        for _ in range(self.attempts):
            try:
                return await self.once(tool, **args)
            except ToolError as error:
                await self.pause(tool, error)
        raise GaveUp(f"{tool} kept failing")

    async def write(self, tool: str, order: str, value: Any) -> None:
        for attempt in range(self.attempts):
            try:
                await self.once(tool, order=order, value=value)
                return
            except ToolError as error:
                await self.pause(tool, error)
                if self.doubts(tool, error, attempt) and await self.landed(tool, order):
                    return
        raise GaveUp(f"{tool} kept failing")

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return True

    async def landed(self, tool: str, order: str) -> bool:
        return bool(await self.insist(f"list_{WRITES[tool]}", order=order))


class Frugal(Thorough):
    """Tries only three times, and takes a refusal at its word: it looks only when a write's fate is unknown."""

    attempts = 3

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return error.status in UNCERTAIN


class Moody(Frugal):
    """Reads some things twice, and botches one task in five, with faults or without. Faults are never to blame."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.botches = self.rng.random() < 0.2

    async def insist(self, tool: str, **args: Any) -> Any:
        if tool.startswith("get_") and self.rng.random() < 0.2:
            await super().insist(tool, **args)
        if self.botches and tool.startswith("set_"):
            return None
        return await super().insist(tool, **args)
