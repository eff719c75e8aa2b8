"""Errors that give the fix. A link imports this only when it has something to report."""
