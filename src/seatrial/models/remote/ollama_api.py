"""Ollama's own chat route, which, unlike its OpenAI-like one, can be told not to cut a long conversation."""

from typing import Any

from msgspec.structs import replace

from seatrial.core.errors import InputError, unknown
from seatrial.core.model import Message, ModelReply, ModelRequest, Usage
from seatrial.core.values import from_json
from seatrial.models.remote.api import Api, count, function_tools, tool_calls
from seatrial.models.remote.failure import Failure, read_body


class OllamaApi(Api):
    home = "http://127.0.0.1:11434"
    address_variable = "OLLAMA_HOST"
    key_variables = ("OLLAMA_API_KEY",)

    @property
    def needs_key(self) -> bool:
        return False

    def _open(self) -> Any:
        import ollama

        headers = {"authorization": f"Bearer {key}"} if (key := self.key()) else {}
        host = self.address.removesuffix("/v1").removesuffix("/api")
        return ollama.AsyncClient(host, timeout=self.settings.timeout, headers=headers)

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client._client.aclose()  # older clients have no `close`

    async def check_model(self) -> None:
        name = self.settings.model_name
        try:
            abilities = (await self._send("POST", "/api/show", {"model": name})).get("capabilities")
        except Failure as failure:
            if failure.status != 404:
                raise
            entries = (await self._send("GET", "/api/tags")).get("models") or ()
            names = [entry["name"].removesuffix(":latest") for entry in entries]
            raise InputError(f"{self.address}: {unknown('model', name, names)} (`ollama pull` adds one)") from None
        if self.settings.needs_tool_calls and abilities and "tools" not in abilities:
            raise InputError(f"{self.address}: the model {name!r} can't call tools; give the agent `output: json`")

    async def chat(self, request: ModelRequest) -> ModelReply:
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        options = {"temperature": request.temperature, "num_predict": request.max_tokens}
        body = {
            "model": self.settings.model_name,
            "messages": [_message(message, names) for message in request.messages],
            "tools": function_tools(request.tools),
            "options": {key: value for key, value in options.items() if value is not None},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
        reply = _reply(request, await self._send("POST", "/api/chat", body))
        return replace(reply, cost=self.settings.cost(reply.usage))

    async def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Through the client's connection: its `chat` drops `truncate`, parts of tool schemas, and Retry-After."""
        import httpx

        try:
            response = await self.client._client.request(method, path, json=body)
        except httpx.RequestError as error:
            timed_out = isinstance(error, httpx.TimeoutException)
            raise Failure(str(error) or type(error).__name__, timed_out=timed_out) from None
        if response.is_error:
            raise Failure(response.text, response.status_code, response.headers)
        return read_body(response.text)


def _message(message: Message, names: dict[str, str]) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        written["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": from_json(call.arguments)}}
            for call in message.tool_calls
        ]
    if message.tool_call_id is not None:
        written |= {"tool_call_id": message.tool_call_id, "tool_name": names.get(message.tool_call_id)}
    return written


def _reply(request: ModelRequest, body: dict[str, Any]) -> ModelReply:
    try:
        message = body["message"]
        text = str(message.get("content") or "")
        written = [
            (call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
            for call in message.get("tool_calls") or ()
        ]
    except (LookupError, TypeError, AttributeError):
        raise Failure(f"the reply is not a chat message: {body}", 200) from None
    if body.get("done") is False:
        raise Failure("the server stopped in mid-reply", 200)
    prompt = count(body, "prompt_eval_count")
    usage = Usage(input=prompt, output=count(body, "eval_count")) if prompt else None
    return ModelReply(text, tool_calls(request, written), body.get("done_reason") == "length", usage)
