"""Turns a failure into a case: the fewest faults, the proof that they are to blame, and a sentence."""
