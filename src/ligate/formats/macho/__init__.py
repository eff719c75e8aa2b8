"""Readers and writers of Mach-O files, and of the text stubs that stand for dylibs."""
