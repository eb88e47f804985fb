"""An episode's tools and model, served over MCP and HTTP."""
