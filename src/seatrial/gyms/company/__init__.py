"""What every gym shares: one made-up company, its directory, and the habits of its systems."""
