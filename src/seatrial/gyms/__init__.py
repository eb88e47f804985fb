"""Built-in worlds, with their tasks."""
