"""What one episode says, read once and kept small."""
