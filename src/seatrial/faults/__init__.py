"""What can go wrong, and where in an episode it does. Importing a module of kinds registers them."""

from seatrial.faults import changes, content, errors, late, malformed, model, paging, silent  # noqa: F401
