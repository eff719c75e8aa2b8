"""Comparison with Apple's own linker and tools, which `pytest --compare` turns on."""
