"""What a client finds at one of an episode's MCP addresses: the whole world, or one of its servers."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from seatrial.core.model import ToolSpec
from seatrial.episode.running import RunningEpisode
from seatrial.gateway.mcp.rpc import INVALID_PARAMS, META, NO_SUCH_METHOD, RpcError
from seatrial.worlds.mcp.connection import Message, ServerRefusal
from seatrial.worlds.mcp.session import McpSession, McpTool

# Each list, with the key that holds it.
LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"}
# The requests that go straight to a server, with the capability that they need.
RELAYED = {
    **dict.fromkeys(("resources/list", "resources/templates/list", "resources/read"), "resources"),
    **dict.fromkeys(("resources/subscribe", "resources/unsubscribe"), "resources"),
    **dict.fromkeys(("prompts/list", "prompts/get"), "prompts"),
    "completion/complete": "completions",
    "logging/setLevel": "logging",
}


class ShownTool(NamedTuple):
    called: str  # the name by which the pipeline takes a call
    listed: Message


class _Prompt(NamedTuple):
    session: McpSession
    listed: Message


def sessions_of(live: RunningEpisode) -> list[McpSession]:
    return [part for part in live.executor.session.parts() if isinstance(part, McpSession)]


class ServerView:
    """Its coroutines run on the episode's event loop.

    At one server's address, tools have that server's own names, whatever prefix the world gives them. The tools that
    belong to no server, such as `escalate`, are listed at the first one's.
    """

    def __init__(self, live: RunningEpisode, server: str | None) -> None:
        everyone = sessions_of(live)
        self.sessions = [each for each in everyone if server in (None, each.name)]
        self._live = live
        self._server = server
        self._has_the_rest = server is None or everyone[:1] == self.sessions

    @property
    def info(self) -> Message | None:
        return self.sessions[0].connection.about.get("serverInfo") if len(self.sessions) == 1 else None

    def about(self) -> Message:
        """Its `capabilities`, and `instructions` if it has any."""
        capabilities: Message = {"tools": {"listChanged": False}}
        for session in self.sessions:
            for name, flags in session.connection.about["capabilities"].items():
                if name == "tools" or name in RELAYED.values():
                    true_so_far = {flag: True for flag, holds in capabilities.get(name, {}).items() if holds}
                    capabilities[name] = capabilities.get(name, {}) | flags | true_so_far
        instructions = self._live.env.instructions if self._server is None else self.sessions[0].instructions
        return {"capabilities": capabilities} | ({"instructions": instructions} if instructions else {})

    def tools(self) -> dict[str, ShownTool]:
        shown = filter(None, map(self._shown, list(self._live.env.tools)))
        return {each.listed["name"]: each for each in shown}

    def _shown(self, spec: ToolSpec) -> ShownTool | None:
        renamed = self._live.opening.renamed
        tool = self._live.offered.get(renamed.get(spec.name, spec.name))
        listed = {"name": spec.name, "description": spec.description, "inputSchema": spec.parameters}
        if not isinstance(tool, McpTool):
            return ShownTool(spec.name, listed) if self._has_the_rest else None
        if self._server not in (None, tool.server):
            return None
        if spec.name in renamed:  # its results are reshaped too, so they no longer fit its output schema
            kept = {key: value for key, value in tool.listed.items() if key == "annotations"}
            return ShownTool(spec.name, kept | listed)
        if self._server is not None:
            listed["name"] = tool.listed["name"]
        if not spec.description:
            del listed["description"]
        return ShownTool(spec.name, tool.listed | listed)

    def called(self, name: str) -> str:
        """For a name that it doesn't list, which must not lead to another server's tool."""
        return name if self._server is None else f"{self._server}/{name}"

    async def read_tools(self) -> None:
        """A server's word of a change may still be on its way."""
        for session in self.sessions:
            if session.connection.announces("tools"):
                await session.read_tools()

    async def relay(self, method: str, params: Message) -> Message:
        """It is no step, and no fault strikes it. Raises the server's own error."""
        able = [each for each in self.sessions if RELAYED[method] in each.connection.about["capabilities"]]
        if not able:
            raise RpcError(NO_SUCH_METHOD, f"Method not found: {method}")
        params = {key: value for key, value in params.items() if key != "_meta"}
        if len(able) == 1:
            return await able[0].connection.request(method, params)
        if method == "prompts/list":
            return {"prompts": [each.listed | {"name": name} for name, each in (await _prompts(able)).items()]}
        if method in LISTS:
            return {LISTS[method]: [item for each in able for item in await _listed(each, method)]}
        if method == "prompts/get":
            prompt = (await _prompts(able)).get(str(params.get("name")))
            if prompt is None:
                raise RpcError(INVALID_PARAMS, f"Unknown prompt: {params.get('name')}")
            return await prompt.session.connection.request(method, params | {"name": prompt.listed["name"]})
        if method == "logging/setLevel":
            for each in able:
                await each.connection.request(method, params)
            return {}
        return await _first_answer(await _owner_first(able, params.get("uri")), method, params)

    async def news(self, heard: dict[str, int]) -> list[Message]:
        """Waits for notifications. `heard` counts those that each server has had passed on, and is moved on."""
        arrived = asyncio.Event()
        for session in self.sessions:
            session.on_news.add(arrived.set)
        try:
            while heard == self.heard_so_far():
                await arrived.wait()
                arrived.clear()
        finally:
            for session in self.sessions:
                session.on_news.discard(arrived.set)
        news = [each for session in self.sessions for each in session.notifications[heard[session.name] :]]
        heard |= self.heard_so_far()
        return news

    def heard_so_far(self) -> dict[str, int]:
        return {session.name: len(session.notifications) for session in self.sessions}


def without_envelope(result: Message) -> Message:
    """Without what belongs to the connection between Seatrial and the server, whose version may not be the agent's."""
    plain = {key: value for key, value in result.items() if key not in ("resultType", "ttlMs", "cacheScope", "_meta")}
    meta = {key: value for key, value in (result.get("_meta") or {}).items() if not key.startswith(META)}
    return plain | {"_meta": meta} if meta else plain


async def _listed(session: McpSession, method: str) -> list[Message]:
    with suppress(ServerRefusal):  # many have resources, and no answer about templates
        return await session.connection.list_all(method, LISTS[method])
    return []


async def _prompts(sessions: Sequence[McpSession]) -> dict[str, _Prompt]:
    """A name that two servers have is given each one's name in front."""
    found = [_Prompt(session, each) for session in sessions for each in await _listed(session, "prompts/list")]
    times = Counter(each.listed["name"] for each in found)
    prompts = {}
    for each in found:
        name = each.listed["name"]
        prompts[name if times[name] == 1 else f"{each.session.name}_{name}"] = each
    return prompts


async def _owner_first(sessions: Sequence[McpSession], uri: object) -> list[McpSession]:
    owners = [each for each in sessions if any(item["uri"] == uri for item in await _listed(each, "resources/list"))]
    return owners or list(sessions)


async def _first_answer(sessions: Sequence[McpSession], method: str, params: Message) -> Message:
    for session in sessions[:-1]:
        with suppress(ServerRefusal):
            return await session.connection.request(method, params)
    return await sessions[-1].connection.request(method, params)
