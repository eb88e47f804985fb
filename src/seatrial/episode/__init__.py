"""One episode: the pipeline that every call passes, its clock and its limits."""
