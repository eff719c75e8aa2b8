"""Linker scripts."""
