"""The model proxy: what an agent takes for its provider. It records each request, and spoils some."""
