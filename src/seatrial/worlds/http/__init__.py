"""An HTTP backend as a source: each request that the agent sends to it is a step."""
