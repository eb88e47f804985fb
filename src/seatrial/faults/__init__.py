"""What can go wrong, and where in an episode it does."""
