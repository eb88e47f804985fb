"""Any MCP server as a world."""
