"""What a plain answer claims, read by rule and with no model."""

from seatrial.grading.claims.rule import read_claim

__all__ = ["read_claim"]
