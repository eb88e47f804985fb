"""One request to the model, and its true reply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from aiohttp import web

from seatrial.core.errors import RequestRejected
from seatrial.core.model import Model
from seatrial.core.trace import ModelTurn
from seatrial.episode.model_pipeline import NOTHING_SPENT
from seatrial.faults.model import ModelFailure
from seatrial.gateway.proxy.wire import MISSHAPEN, Json, Wire
from seatrial.gateway.replies import json_reply, retry_headers


@dataclass
class Exchange(ABC):
    request: web.Request
    wire: Wire
    asked: Json

    @property
    def streamed(self) -> bool:
        return self.asked.get("stream") is True

    @abstractmethod
    async def fetch(self, unspoiled: bool) -> ModelTurn:
        """Asks the model. A reply that nothing will spoil may start on its way, but not end before it is recorded."""

    @abstractmethod
    def body(self, turn: ModelTurn) -> Json:
        """The reply of a turn that didn't fail, whether fetched or shared."""

    @abstractmethod
    async def conclude(self) -> web.StreamResponse | None:
        """The reply, where `fetch` has already settled it."""

    def failure(self, failure: ModelFailure) -> web.Response:
        status, body = self.wire.error(failure)
        return json_reply(body, status, retry_headers(failure.retry_after))


@dataclass
class ScriptedExchange(Exchange):
    model: Model
    _rejection: ModelFailure | None = None

    async def fetch(self, unspoiled: bool) -> ModelTurn:
        try:
            return ModelTurn("", await self.model.complete(self.wire.read_request(self.asked)))
        except RequestRejected as rejection:
            reason = str(rejection)
        except MISSHAPEN as error:
            reason = f"the request is not in this protocol's shape ({type(error).__name__}: {error})"
        self._rejection = ModelFailure(reason, 400, "rejected")
        return ModelTurn("", NOTHING_SPENT, status=400, error=reason)

    def body(self, turn: ModelTurn) -> Json:
        return self.wire.write_reply(turn.reply, self.asked, turn.request)

    async def conclude(self) -> web.StreamResponse | None:
        return None if self._rejection is None else self.failure(self._rejection)
