"""The people in an episode: who approves, who takes an escalation, and a user played by a model."""
