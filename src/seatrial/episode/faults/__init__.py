"""What an episode remembers of its faults, beside their schedule."""
