"""Worker processes, and how an agent that takes one down is kept to its own episode.

The supervisor's side is `pool`, `process` and `crash_recovery`. The worker's is `main`, `loop`, `slot` and `capture`.
They talk over a `channel`, and share a `journal` in memory. The `reaper` ends what either leaves running.
"""
