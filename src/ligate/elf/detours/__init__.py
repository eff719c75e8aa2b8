"""Code that the linker adds to an AArch64 program: range thunks, and patches for processor errata."""
