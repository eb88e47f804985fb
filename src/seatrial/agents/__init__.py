"""The kinds of agent that can be put under test."""
