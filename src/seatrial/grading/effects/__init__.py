"""Harm judged by effect: what an episode changed, held against what its task is meant to change."""
