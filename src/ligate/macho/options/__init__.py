"""The options of ld64, by topic: for each, its settings and its table."""
