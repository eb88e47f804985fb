"""From files of any known format to a run."""
