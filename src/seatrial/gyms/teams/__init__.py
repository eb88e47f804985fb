"""Team chat: members, channels, threads and polls."""
