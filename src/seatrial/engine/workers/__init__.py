"""Worker processes, and how an agent that takes one down is kept to its own episode.

The supervisor's side is `pool`, `process` and `inquest`. The worker's is `main`, `loop`, `seat` and `capture`.
They talk over a `channel`, share a `board`, and are tied together by the `tether`.
"""
