"""Rollback rules over a window of production traces."""
