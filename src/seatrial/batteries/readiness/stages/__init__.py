"""How the battery's episodes are played: with a rewritten prompt, in a crowd, or in a long conversation."""
