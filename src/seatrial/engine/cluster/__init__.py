"""The same plan on a Ray cluster. Each Ray actor supervises an ordinary worker, so episodes are contained as ever."""
