"""EnterpriseOps-Gym: its task files, and its servers as worlds."""
