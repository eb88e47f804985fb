"""Shadow runs, the monitor and incidents."""
