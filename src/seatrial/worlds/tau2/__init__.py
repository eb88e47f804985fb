"""tau2-bench as a world, when the user has installed it."""
