"""A suite's conditions, checked against the worlds and tasks that they will meet."""
