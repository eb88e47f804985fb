"""From a failed production trace to a draft suite."""
