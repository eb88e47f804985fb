"""The parts of a report's JSON."""
