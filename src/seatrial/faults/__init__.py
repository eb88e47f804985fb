"""What can go wrong, and where in an episode it does. Importing a family's module registers its kinds."""

from seatrial.faults import auth, changes, content, friction, malformed, model, silent, timeouts

__all__ = ["auth", "changes", "content", "friction", "malformed", "model", "silent", "timeouts"]
