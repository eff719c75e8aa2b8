"""Unwinding: how exceptions and debuggers get from a function to its caller.

An object describes most functions by one record of `__LD,__compact_unwind`: a range, a 32-bit encoding of
the frame, a personality routine and an LSDA. A frame that no encoding fits has an FDE in `__eh_frame`
instead, as in ELF, and x86-64 compilers emit one for every function anyway.

Nothing refers to these records. They belong to their function, live as long as it does, and keep its LSDA
and personality alive. The output gets `__unwind_info`, a table of all its code by address, and an
`__eh_frame` of only those FDEs that the table needs.
"""
