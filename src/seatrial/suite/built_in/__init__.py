"""What comes ready: the demo's study, the starter suite and the list of built-in names."""
