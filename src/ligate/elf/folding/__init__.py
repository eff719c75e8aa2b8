"""Identical code folding: keep one of each set of sections that nothing can tell apart."""
