"""What the linker does to debug information, beyond copying and relocating it."""
