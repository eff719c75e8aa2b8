"""What can be wrong with a reference. Kernels note the cause, and `reporting` puts it into words."""

(
    UNDEFINED,
    NEEDS_GOT,
    NOT_WRITABLE,
    ABSOLUTE_ADDRESS,
    THREAD_LOCAL_MISMATCH,
    CALL_WITH_ADDEND,
    NOT_A_LOAD,
    OUT_OF_RANGE,
    MISALIGNED,
    FIXED_DISTANCE,
    UNLINKED,
) = range(11)

Problem = tuple[int, int, int, int]  # the atom, the reference, the cause, and a value that shows it


class StartOver(Exception):
    """A default does not suit the inputs, and the settings have been changed. The argument is a warning."""
