"""Offline stand-ins for a language model: they play a task's solution under a recovery policy."""
