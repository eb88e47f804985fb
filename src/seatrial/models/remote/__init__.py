"""Real models, reached through their providers' own clients."""
