"""`-explain`."""
