"""Each provider's protocol, read and written in one place for built-in agents and the model proxy alike."""
