"""The wire beneath Python agents and their tools: hooks in HTTP clients do in process what the proxy does."""
