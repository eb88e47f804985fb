"""Plans episodes, and runs them in contained workers."""
