"""Compare the symbol tools with the originals, on files that others built."""
