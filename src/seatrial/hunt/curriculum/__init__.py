"""Breeds tasks and faults toward those that the reference solution survives and the agent doesn't."""
