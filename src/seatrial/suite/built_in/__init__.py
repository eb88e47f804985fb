"""What comes ready: batteries, profiles, the demo's study and the starter suite."""
