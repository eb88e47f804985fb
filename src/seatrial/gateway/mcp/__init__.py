"""An episode's tools over MCP, with all else that the world's own MCP servers offer."""
