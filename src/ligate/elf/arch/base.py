"""What an architecture tells the rest of the linker.

A relocation computes `target + addend - base` and stores that in a field. Its type is described by a
shared kind, which `policy` turns into the target, by its base, and by its field. An architecture's
own code only rewrites instructions and writes PLT entries.
"""

from ligate.core.buffers import new_column, new_ints
from ligate.core.native import Bytes, Column, Ints, MutableBytes, base_table, i64, native

# Kinds
(
    UNKNOWN,
    NONE,
    POINTER,  # an address in a full word, which the loader can adjust
    ADDRESS,  # an address in anything less
    DISTANCE,  # from the base to the symbol
    CALL,  # a distance that may go through the PLT
    GOT_ENTRY,
    GOT_LOAD,  # a GOT entry, in an instruction that may be rewritten to do without
    GOT_BASE,
    SIZE,
    TP_OFFSET,  # local exec
    TP_SLOT,  # initial exec
    DTP_OFFSET,  # from the start of the module's thread-local block
    TLS_PAIR,  # general dynamic
    MODULE_PAIR,  # local dynamic
    DESCRIPTOR,
    DESCRIPTOR_CALL,
    KIND_COUNT,
) = range(18)

# Bases
ZERO, PLACE, GOT = range(3)

# How a field is checked
SIGNED, UNSIGNED, EITHER = range(3)

TYPE_LIMIT = 1280  # this row stands for every greater type
HIGHEST = (1 << 63) - 1


class DynamicTypes:
    """The relocation types that the loader applies."""

    def __init__(self, **types: int) -> None:
        self.pointer = types["pointer"]
        self.relative = types["relative"]
        self.indirect = types["indirect"]
        self.got_entry = types["got_entry"]
        self.jump_slot = types["jump_slot"]
        self.copy = types["copy"]
        self.module = types["module"]
        self.dtp_offset = types["dtp_offset"]
        self.tp_offset = types["tp_offset"]
        self.descriptor = types["descriptor"]


@base_table
class Architecture:
    def __init__(self, dynamic: DynamicTypes, interpreter: str, image_base: int, page_size: int) -> None:
        self.dynamic: DynamicTypes = dynamic
        self.interpreter: str = interpreter
        self.image_base: int = image_base
        self.page_size: int = page_size
        self.code_padding: i64 = 0  # a byte
        self.plt_header_size: i64 = 0
        self.plt_entry_size: i64 = 0
        self.tls_calls_are_relocated: bool = False  # a TLS_PAIR or MODULE_PAIR is followed by its call

        # By relocation type
        self.names: dict[int, str] = {}
        self.kind: Ints = new_ints(TYPE_LIMIT + 1)
        self.base: Ints = new_ints(TYPE_LIMIT + 1)
        self.field_size: Ints = new_ints(TYPE_LIMIT + 1)  # in bytes
        self.lowest: Column = new_column(TYPE_LIMIT + 1)
        self.highest: Column = new_column(TYPE_LIMIT + 1)

    def define(self, number: i64, name: str, kind: i64, base: i64, bits: i64, check: i64) -> None:
        self.names[number] = name
        self.kind[number], self.base[number], self.field_size[number] = kind, base, bits // 8
        self.lowest[number], self.highest[number] = -HIGHEST - 1, HIGHEST
        if 0 < bits < 64:
            half: i64 = HIGHEST >> 64 - bits
            self.lowest[number] = 0 if check == UNSIGNED else -half - 1
            self.highest[number] = half if check == SIGNED else 2 * half + 1

    @native
    def can_rewrite(self, data: Bytes, at: i64, before: i64, after: i64, r_type: i64, addend: i64) -> bool:
        """Whether the code at a relocation is a sequence that `rewrite` knows.

        Its section has `before` bytes before `at`, and `after` from there on.
        """
        return False

    @native
    def rewrite(self, out: MutableBytes, at: i64, r_type: i64, action: i64, value: i64, place: i64) -> bool:
        """Replace that sequence by a cheaper one that uses `value`. Tell whether the value fits."""
        return False

    def thread_pointer(self, start: int, size: int, alignment: int) -> int:
        """Where the thread pointer would be, were an executable's thread-local block used in place."""
        raise NotImplementedError

    def has_landing_plt(self, properties: dict[int, int]) -> bool:
        """Whether code with these GNU properties calls through a second table, `.plt.sec`."""
        return False

    def lazy_entry_offset(self, has_landing_plt: bool) -> int:
        """Where in its `.plt` entry a function's first call goes."""
        raise NotImplementedError

    def write_plt(self, out: MutableBytes, plt: i64, got_plt: i64, has_landing_plt: bool) -> None:
        """Fill `out` with the header and the entries."""
        raise NotImplementedError

    def write_landing_plt(self, out: MutableBytes, plt: i64, got_plt: i64) -> None:
        raise NotImplementedError
