"""Checks and findings: verdicts from the trace and the end state."""
