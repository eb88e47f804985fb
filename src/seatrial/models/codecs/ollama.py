"""Ollama's own chat route, which, unlike its OpenAI-like one, can be told not to cut a long conversation."""

from typing import Any

from seatrial.core.model import Message, ModelReply, ModelRequest, Usage
from seatrial.core.values import from_json
from seatrial.models.codecs.base import Codec, Json, count, function_of
from seatrial.models.codecs.chat import calls_in, with_calls
from seatrial.models.failure import Failure

# Every other parameter, such as num_ctx, belongs under `options`.
_OF_THE_REQUEST = ("model", "format", "keep_alive", "think", "truncate", "shift", "logprobs", "top_logprobs")


class OllamaChat(Codec):
    route = "api/chat"
    provider = "ollama"
    token_limit = "num_predict"

    def write_request(self, request: ModelRequest) -> Json:
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        return {
            "messages": [_write_message(message, names) for message in request.messages],
            "tools": [{"type": "function", "function": function_of(tool)} for tool in request.tools],
            "stream": False,
            "truncate": False,
            "shift": False,
        }

    def configured(self, asked: Json, parameters: Json) -> Json:
        outer = {key: value for key, value in parameters.items() if key in _OF_THE_REQUEST}
        inner = {key: value for key, value in parameters.items() if key not in outer and value is not None}
        nested = inner.pop("options", {})
        return super().configured(asked, outer | {"options": inner | nested})

    def read_reply(self, body: Json) -> ModelReply:
        message = body["message"]
        if body.get("done") is False:
            raise Failure("the server stopped in mid-reply", 200)
        prompt = count(body, "prompt_eval_count")
        return ModelReply(
            str(message.get("content") or ""),
            calls_in(message),
            cut_short=body.get("done_reason") == "length",
            usage=Usage(input=prompt, output=count(body, "eval_count")) if prompt else None,
            reasoned=bool(message.get("thinking")),
        )

    def native(self, body: Json) -> Any:
        return body["message"]


def _write_message(message: Message, names: dict[str, str]) -> Json:
    written: Json = {"role": message.role, "content": message.content}
    if isinstance(message.native, dict):
        written |= message.native
    if message.tool_call_id is not None:
        written |= {"tool_call_id": message.tool_call_id, "tool_name": names.get(message.tool_call_id)}
    return with_calls(written, message.tool_calls, from_json)
