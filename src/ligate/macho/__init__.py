"""The Mach-O linker."""
