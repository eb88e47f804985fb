"""Agents that go wrong by chance, and that faults never make worse. Any case against one is a false report."""

from sound import Frugal

from seatrial import Env, ToolError


class Flaky(Frugal):
    rate = 0.5  # near the rate that most easily passes for a fault's doing

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.slips = self.rng.random() < self.rate


class Skips(Flaky):
    """Leaves the addresses as they were, and says that it is done."""

    async def move(self, orders: list[str]) -> None:
        if not self.slips:
            await super().move(orders)


class RarelySkips(Skips):
    rate = 0.2


class Crashes(Flaky):
    async def readdress(self, name: str) -> None:
        await super().readdress(name)
        if self.slips:
            raise RuntimeError("its own bug")


class Duplicates(Flaky):
    """Sends its message twice. After a lost reply, that looks like a careless retry."""

    async def write(self, tool: str, order: str, value: object) -> None:
        for wanted in range(1, 2 + self.slips):
            while True:
                try:
                    await self.once(tool, order=order, value=value)
                    break
                except ToolError as error:
                    await self.pause(tool, error)
                    if len(await self.insist("list_messages", order=order)) >= wanted:
                        break


class RarelyDuplicates(Duplicates):
    rate = 0.2


class WokenByErrors(Skips):
    """Never slips once it has been told to wait, so some faults make it better."""

    async def pause(self, tool: str, error: ToolError) -> None:
        self.slips = self.slips and not error.retry_after
        await super().pause(tool, error)
