"""The commands that read and rewrite finished files."""
