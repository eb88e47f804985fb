"""One request to the model, and its true reply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from aiohttp import web

from seatrial.core.errors import RequestRejected
from seatrial.core.model import Model
from seatrial.core.trace import ModelTurn
from seatrial.episode.model_pipeline import NOTHING_SPENT
from seatrial.faults.model import ModelFailure
from seatrial.gateway.replies import json_reply, retry_headers
from seatrial.models.codecs.base import MISSHAPEN, Json, ProxyCodec
from seatrial.models.codecs.responses import Responses, items_of


@dataclass
class Exchange(ABC):
    request: web.BaseRequest
    codec: ProxyCodec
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
        status, body = self.codec.error(failure.message, failure.status, failure.cause)
        return json_reply(body, status, retry_headers(failure.retry_after))


@dataclass
class StoredResponses:
    """What OpenAI's server would keep of one episode's responses, for later requests that point back at them."""

    _conversations: dict[str, list[Json]] = field(default_factory=dict)
    _items: dict[str, Json] = field(default_factory=dict)

    def written_out(self, asked: Json) -> Json:
        earlier = self._conversations[asked["previous_response_id"]] if asked.get("previous_response_id") else []
        items = [self._items[each["id"]] if each.get("type") == "item_reference" else each for each in items_of(asked)]
        return asked | {"input": earlier + items}

    def keep(self, asked: Json, body: Json) -> None:
        self._conversations[body["id"]] = self.written_out(asked)["input"] + body["output"]
        self._items |= {item["id"]: item for item in body["output"]}


@dataclass
class ScriptedExchange(Exchange):
    """One request, fetched and then concluded. `_rejection` is set only if the scripted model couldn't take it."""

    model: Model
    stored: StoredResponses
    _rejection: ModelFailure | None = None

    async def fetch(self, unspoiled: bool) -> ModelTurn:
        try:
            asked = self.stored.written_out(self.asked) if isinstance(self.codec, Responses) else self.asked
            return ModelTurn("", await self.model.complete(self.codec.read_request(asked)))
        except RequestRejected as rejection:
            reason = str(rejection)
        except MISSHAPEN as error:
            reason = f"the request is not in this protocol's shape ({type(error).__name__}: {error})"
        self._rejection = ModelFailure(reason, 400, "rejected")
        return ModelTurn("", NOTHING_SPENT, status=400, error=reason, cause="request")

    def body(self, turn: ModelTurn) -> Json:
        body = self.codec.write_reply(turn.reply, self.asked, turn.request)
        if isinstance(self.codec, Responses):
            self.stored.keep(self.asked, body)
        return body

    async def conclude(self) -> web.StreamResponse | None:
        return None if self._rejection is None else self.failure(self._rejection)
