"""A task's prompt in other words."""
