"""What a plain answer claims, read by rule and with no model."""

from seatrial.grading.claims.rule import denies, read_claim

__all__ = ["denies", "read_claim"]
