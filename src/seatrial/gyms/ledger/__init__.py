"""Bookkeeping whose sums are too long to do unaided, so its tasks come with `code_executor`."""
