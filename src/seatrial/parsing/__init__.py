"""Reading files as people really save them, with line numbers for errors."""
