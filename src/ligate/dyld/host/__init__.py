"""Run Mach-O code in this process: its memory, its processor, and calls in both directions.

The program is the *guest*, and Linux with its C library the *host*. They share one address space, even
under emulation, so a pointer means the same to both and nothing is copied between them.
"""
