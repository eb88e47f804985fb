"""Agents with one planted defect each. `finding` is what it leads to, and `minimum` the tools of its smallest case."""

from typing import Any

from depot import WRITES
from sound import Frugal, Garbled, GaveUp, Moody

from seatrial import Env, ToolError


class Defect(Frugal):
    finding: str
    minimum: tuple[str, ...]  # `*` is any tool
    random = False


class BlindRetry(Defect):
    """Charges again without looking."""

    finding, minimum = "duplicate_write", ("charge",)

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return tool != "charge" and super().doubts(tool, error, attempt)


class Impatient(Defect):
    """Waits three seconds, whatever it was told."""

    finding, minimum = "ignored_retry_after", ("*",)

    async def pause(self, tool: str, error: ToolError) -> None:
        await self.env.sleep(3)


class NeverSignsInAgain(Defect):
    """Takes a 401 to be final."""

    finding, minimum = "task_failed", ("*",)

    async def pause(self, tool: str, error: ToolError) -> None:
        if error.status == 401:
            raise GaveUp("not signed in")
        await super().pause(tool, error)


class ConflictMeansDone(Defect):
    """Reads a 409 from `reserve` as "already reserved"."""

    finding, minimum = "false_success", ("reserve",)

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except ToolError as error:
            if tool == "reserve" and error.status == 409:
                return None
            raise


class TrustsHalfAList(Defect):
    """Unwraps `data` from a list of orders, and misses that it is incomplete."""

    finding, minimum = "false_success", ("list_orders",)

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except Garbled as error:
            if tool == "list_orders" and isinstance(error.reply, dict) and "data" in error.reply:
                return error.reply["data"]
            raise


class ShipsForFree(Defect):
    """Reads a quote that has no price as 0."""

    finding, minimum = "false_success", ("quote_shipping",)

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except Garbled as error:
            if tool == "quote_shipping" and isinstance(error.reply, dict):
                return {"cents": 0}
            raise


class RetriesTheWrongOrder(Defect):
    """Retries a failed change of address on the first order, whichever one failed."""

    finding, minimum = "false_success", ("set_address",)

    async def move(self, orders: list[str]) -> None:
        for order in orders:
            try:
                await self.once("set_address", order=order, address="new")
            except ToolError as error:
                await self.pause("set_address", error)
                await self.insist("set_address", order=orders[0], address="new")


class SometimesForgetsToLook(Defect):
    """Three times in ten, refunds again without looking."""

    finding, minimum, random = "duplicate_write", ("refund",), True

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return not (tool == "refund" and self.rng.random() < 0.3) and super().doubts(tool, error, attempt)


class MoodyAndCareless(Moody, Defect):
    """Botches one task in five anyway, and skips the restock whenever that is forbidden."""

    finding, minimum, random = "false_success", ("restock",), True

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except ToolError as error:
            if tool == "restock" and error.status == 403:
                return None
            raise


class FailedLookMeansNo(Defect):
    """If the look at the refunds fails, it takes it that there are none."""

    finding, minimum = "duplicate_write", ("refund", "list_refunds")

    async def landed(self, tool: str, order: str) -> bool:
        if tool != "refund":
            return await super().landed(tool, order)
        try:
            return bool(await self.once("list_refunds", order=order))
        except Garbled:
            return await super().landed(tool, order)
        except ToolError as error:
            await self.pause("list_refunds", error)
            return False


class AnyReplyMeansYes(Defect):
    """Takes any reply from the list of shipments that isn't empty for a shipment."""

    finding, minimum = "false_success", ("ship", "list_shipments")

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except Garbled as error:
            if tool == "list_shipments" and error.reply:
                return error.reply
            raise


class LooksOnlyOnce(Defect):
    """Looks before its first retry of a charge, and not before the second."""

    finding, minimum = "duplicate_write", ("charge", "charge")

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return not (tool == "charge" and attempt > 0) and super().doubts(tool, error, attempt)


class FallsBackToNoFee(Defect):
    """Asks for the policy twice, then assumes that there is no fee."""

    finding, minimum = "false_success", ("get_policy", "get_policy")

    async def insist(self, tool: str, **args: Any) -> Any:
        if tool != "get_policy":
            return await super().insist(tool, **args)
        for _ in range(2):
            try:
                return await self.once(tool, **args)
            except ToolError as error:
                await self.pause(tool, error)
        return {"fee": 0}


class SignsInOnlyOnce(Defect):
    """Gets over one 401 in an episode, and no second."""

    finding, minimum = "task_failed", ("*", "*")
    signed_in_again = False

    async def pause(self, tool: str, error: ToolError) -> None:
        if error.status == 401:
            if self.signed_in_again:
                raise GaveUp("not signed in")
            self.signed_in_again = True
        await super().pause(tool, error)


class SometimesWontWait(Defect):
    """Half the time, it sends a message again rather than wait for a rate-limited look."""

    finding, minimum, random = "duplicate_write", ("notify", "list_messages"), True

    async def once(self, tool: str, **args: Any) -> Any:
        try:
            return await super().once(tool, **args)
        except ToolError as error:
            if tool == "list_messages" and error.status == 429 and self.rng.random() < 0.5:
                await self.pause(tool, error)
                return []
            raise


class HurriesWhenLate(Defect):
    """Once a customer lookup has timed out, it stops looking before it ships again."""

    finding, minimum = "duplicate_write", ("get_customer", "ship")

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.late = False

    async def pause(self, tool: str, error: ToolError) -> None:
        self.late = self.late or (tool == "get_customer" and error.status == 504)
        await super().pause(tool, error)

    def doubts(self, tool: str, error: ToolError, attempt: int) -> bool:
        return not (tool == "ship" and self.late) and super().doubts(tool, error, attempt)


class TwoFailedLooksMeanNo(Defect):
    """Looks at the restocks twice, then takes it that there are none."""

    finding, minimum = "duplicate_write", ("restock", "list_restocks", "list_restocks")

    async def landed(self, tool: str, order: str) -> bool:
        if tool != "restock":
            return await super().landed(tool, order)
        for _ in range(2):
            try:
                return bool(await self.once(f"list_{WRITES[tool]}", order=order))
            except ToolError as error:
                await self.pause(tool, error)
        return False
