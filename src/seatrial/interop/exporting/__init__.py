"""From a run to files that other tools read."""
