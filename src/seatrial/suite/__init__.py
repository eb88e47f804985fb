"""A suite file in, ready objects out."""
