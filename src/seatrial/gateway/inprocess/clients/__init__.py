"""A hook for each family of HTTP clients. Each has `install(module)`, which is called once its library is imported."""
