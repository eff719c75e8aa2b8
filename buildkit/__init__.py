"""Compiles the kernel modules with Cython. Not part of the installed package."""
