"""Gates and comparisons: from numbers to a decision."""
