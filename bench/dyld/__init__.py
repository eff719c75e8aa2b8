"""The Mach-O loader on real programs, and its speed."""
