"""Who takes part in an episode: agents, played users and judges."""
