"""The proxy between an agent and its HTTP backends."""
