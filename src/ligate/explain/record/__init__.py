"""The record of a link's decisions, which `--explain` writes. docs/explain-format.md describes the file."""
