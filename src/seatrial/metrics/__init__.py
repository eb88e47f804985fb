"""Pure functions from stored episodes to numbers."""
