"""Searches for failures, shrinks them, and runs them again."""
