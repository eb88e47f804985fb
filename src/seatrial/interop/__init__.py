"""Episodes out to, and in from, other formats."""
