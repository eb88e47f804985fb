"""One gym server, over its own routes. Its MCP is plain JSON, with quirks that the official client would trip on."""

import json
import secrets
import string
import time
from itertools import count
from typing import TYPE_CHECKING, Any

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.values import as_text, to_json
from seatrial.worlds.enterpriseops.tasks import ServerConfig

if TYPE_CHECKING:
    import aiohttp

_HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "seatrial", "version": "1"}}


class QueryFailed(Exception):
    """The server works, and turned the SQL down."""


class GymServer:
    """One episode's client for one server.

    It holds at most one database. Once that is seeded, every call and query goes to it.
    """

    def __init__(self, http: "aiohttp.ClientSession", config: ServerConfig, url: str, timeout: float) -> None:
        self.name = config.mcp_server_name
        self._http = http
        self._url = url.rstrip("/")
        self._endpoint = "/" + config.mcp_endpoint.lstrip("/")
        self._timeout = timeout
        self._headers = config.headers | {"Accept": "application/json, text/event-stream"}
        self._database: str | None = None
        self._ids = count(1)

    async def greet(self) -> None:
        await self._rpc("initialize", _HELLO)
        await self._send(
            "POST", self._endpoint, {"jsonrpc": "2.0", "method": "notifications/initialized"}, self._headers
        )

    async def list_tools(self) -> list[dict[str, Any]]:
        tools = (await self._rpc("tools/list", {})).get("tools")
        if not isinstance(tools, list) or not tools:
            raise self._failure("listed no tools")
        return tools

    async def seed(self, sql: str, timeout: float) -> None:
        suffix = "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(9))
        database = f"db_{time.time_ns() // 1_000_000}_{suffix}"
        self._database = database  # set first, since a request that times out may still make it
        body = {"database_id": database, "name": database, "description": "One Seatrial episode", "sql_content": sql}
        status, reply = await self._send("POST", "/api/seed-database", body, {}, timeout)
        if status != 200 or not isinstance(reply, dict) or reply.get("success") is False:
            raise self._failure(f"couldn't seed a database ({status}): {_detail(reply)}")
        self._headers["x-database-id"] = database

    async def delete_database(self) -> None:
        if self._database is not None:
            status, reply = await self._send("DELETE", "/api/delete-database", {"database_id": self._database}, {})
            if status >= 400 and status not in (404, 405):
                raise self._failure(f"couldn't delete the database {self._database} ({status}): {_detail(reply)}")

    async def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        return await self._rpc("tools/call", {"name": tool, "arguments": args})

    async def query(self, sql: str) -> Any:
        """The rows. Bad SQL and a lost database get the same status, so a query that can't be wrong tells which."""
        status, reply = await self._run_sql(sql)
        if status == 200 and isinstance(reply, dict) and reply.get("success") is not False:
            return reply.get("data", reply.get("rows"))
        if status in (200, 400) and sql != "SELECT 1":
            await self.query("SELECT 1")
            raise QueryFailed(_detail(reply))
        raise self._failure(f"couldn't run a query ({status}): {_detail(reply)}")

    async def _run_sql(self, sql: str) -> tuple[int, Any]:
        return await self._send("POST", "/api/sql-runner", {"query": sql, "database_id": self._database}, self._headers)

    async def _rpc(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        status, reply = await self._send("POST", self._endpoint, request, self._headers)
        if status == 200 and isinstance(reply, dict):
            if isinstance(result := reply.get("result"), dict) and result.keys() != {"error"}:
                return result
            if method == "tools/call" and isinstance(error := reply.get("error"), dict):
                raise ToolError(str(error.get("message")), status=500 if error.get("code") == -32603 else 400)
        raise self._failure(f"failed at {method} ({status}): {_detail(reply)}")

    async def _send(
        self, method: str, path: str, body: Any, headers: dict[str, str], timeout: float | None = None
    ) -> tuple[int, Any]:
        import aiohttp

        seconds = timeout or self._timeout
        headers = headers | {"Content-Type": "application/json"}
        try:
            async with self._http.request(
                method,
                self._url + path,
                data=to_json(body),
                headers=headers,
                timeout=aiohttp.ClientTimeout(total=seconds),
                allow_redirects=False,
            ) as reply:
                if session := reply.headers.get("mcp-session-id"):
                    self._headers["mcp-session-id"] = session
                return reply.status, _decoded(await reply.text(errors="replace"), reply.content_type)
        except TimeoutError:
            setting = "seed_timeout" if timeout else "timeout"
            raise self._failure(
                f"gave no answer to {path} in {seconds:g} s. If it is slow, raise `{setting}`"
            ) from None
        except aiohttp.ClientError as error:
            raise self._failure(f"can't be reached: {error}. Start it, or give its address under `servers`") from None

    def _failure(self, what: str) -> WorldError:
        return WorldError(f"the gym server {self.name} at {self._url} {what}")


def _decoded(text: str, content_type: str) -> Any:
    if content_type == "text/event-stream":
        text = next((line[5:] for line in reversed(text.splitlines()) if line.startswith("data:")), text)
    try:
        return json.loads(text)
    except ValueError:
        return text


def _detail(reply: Any) -> str:
    return as_text(reply.get("detail", reply.get("message", reply)) if isinstance(reply, dict) else reply)[:300]
