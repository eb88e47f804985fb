"""Agent frameworks. None is a dependency: each is imported where it is used."""
