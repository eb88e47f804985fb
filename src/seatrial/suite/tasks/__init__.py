"""A suite's tasks: read or generated, sampled, and checked against their worlds."""
