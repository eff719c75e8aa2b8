"""`--incremental`: random edits, replays of edits to real projects, and timings."""
