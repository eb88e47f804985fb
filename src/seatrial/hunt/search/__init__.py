"""Finds failures: what can be attacked, what to try next, and which causes are already known."""
