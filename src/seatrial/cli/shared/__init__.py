"""What commands share: flags, help, exit codes, and what a person sees of a run."""
