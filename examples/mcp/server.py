"""An ordinary MCP server, which knows nothing of Seatrial. It speaks stdio, or HTTP if it is given a port."""

import sys

try:
    from mcp.server import MCPServer
except ImportError:  # mcp 1.x
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("refunds")
refunds: list[dict] = []


@server.tool()
def refund(order_id: str, cents: int) -> dict:
    """Pay money back to the customer."""
    refunds.append({"order_id": order_id, "cents": cents})
    return {"refund_id": len(refunds)}


@server.tool()
def list_refunds(order_id: str) -> list[dict]:
    """List the refunds already paid on an order."""
    return [each for each in refunds if each["order_id"] == order_id]


@server.tool()
def forget() -> None:
    """Forget every refund."""
    refunds.clear()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        import uvicorn

        uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
    else:
        server.run()
