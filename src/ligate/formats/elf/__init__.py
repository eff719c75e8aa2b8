"""The ELF file format."""
