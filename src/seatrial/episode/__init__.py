"""One episode: the door that every call passes, its clock and its limits."""
