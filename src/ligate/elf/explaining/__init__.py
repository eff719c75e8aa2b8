"""`--explain` and `--why-extract`."""
