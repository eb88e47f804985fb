"""Files, versions, sharing and retention."""
