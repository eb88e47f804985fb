"""What is done with a loaded suite: running it, serving it, and judging its runs again."""
