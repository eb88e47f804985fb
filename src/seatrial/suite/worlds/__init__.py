"""A suite's world: the user's own, or an outside benchmark's."""
