"""Search for failures, shrink them and replay them."""
