"""libSystem, provided by the host's C library. `table.py` tells how the modules here add to it."""
