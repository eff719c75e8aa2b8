"""Time and check linkers on real links. Run a tool from the repository's root: `python -m bench.NAME`."""
