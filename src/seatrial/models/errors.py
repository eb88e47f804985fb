"""Model failures that a caller may want to tell from the rest."""

from seatrial.core.errors import ModelError


class ContextOverflow(Exception):
    """The conversation outgrew the model. The agent let it grow, so this fails the episode: it is no ServiceError."""


class RequestRejected(ModelError):
    """The request itself is wrong, as with a provider's 400, so sending it again can't help."""
