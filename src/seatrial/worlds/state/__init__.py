"""Reading the state behind the tools, and telling what changed in it."""
