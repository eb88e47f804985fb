"""Episodes that are more than one agent on one plain request: hostile prompts, crowds and long conversations."""
