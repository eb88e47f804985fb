"""What changes under an agent in mid-task, and what the agent is told of it."""
