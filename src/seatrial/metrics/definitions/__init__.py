"""Every metric: its formula beside the words that `explain`, the report and the docs use for it."""
