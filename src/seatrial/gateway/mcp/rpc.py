"""JSON-RPC's errors, with the codes that MCP adds."""

from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
NO_SUCH_METHOD = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022

META = "io.modelcontextprotocol/"  # how the protocol's own keys in `_meta` begin


class RpcError(Exception):
    def __init__(self, code: int, message: str, status: int = 200, data: Any = None) -> None:
        self.error = {"code": code, "message": message} | ({} if data is None else {"data": data})
        self.status = status

    def reply(self, number: int | str | None) -> dict[str, Any]:
        return {"jsonrpc": "2.0", "id": number, "error": self.error}
