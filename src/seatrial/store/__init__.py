"""The run folder: a manifest and every episode."""
