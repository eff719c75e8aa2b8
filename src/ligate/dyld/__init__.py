"""The Mach-O loader."""
