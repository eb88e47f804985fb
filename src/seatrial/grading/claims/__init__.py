"""What a plain answer claims, read by rule and with no model."""

from seatrial.grading.claims.reader import read_claim

__all__ = ["read_claim"]
