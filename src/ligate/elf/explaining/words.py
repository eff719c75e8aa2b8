"""What a record calls the segments, and the ways to meet a relocation."""

from ligate.elf import actions as act
from ligate.formats.elf import abi

SEGMENT_NAMES = {
    number: name.removeprefix("PT_").encode() for name, number in vars(abi).items() if name.startswith("PT_")
}

METHODS = {
    act.DIRECT: b"directly",
    act.REBASE: b"directly, and the loader adds the load address",
    act.VIA_COPY: b"through the program's copy of the variable",
    act.VIA_CANONICAL_PLT: b"through a PLT entry, which serves as the function's address",
    act.VIA_IFUNC_PLT: b"through the PLT entry of an indirect function",
    act.REBASE_IFUNC_PLT: b"through an indirect function's PLT entry, plus the load address",
    act.BIND: b"the loader looks up the symbol",
    act.REBASE_BLANK: b"the loader stores the address, plus the load address",
    act.VIA_PLT: b"through the PLT",
    act.VIA_GOT: b"through the GOT",
    act.GOT_ADDRESS: b"the address of the GOT",
    act.SYMBOL_SIZE: b"the symbol's size",
    act.FROM_THREAD_POINTER: b"an offset from the thread pointer",
    act.FROM_TLS_BLOCK: b"an offset in the module's thread-local block",
    act.VIA_TP_SLOT: b"through a GOT entry that holds an offset from the thread pointer",
    act.VIA_TLS_PAIR: b"through GOT entries that hold a module and an offset",
    act.VIA_MODULE_PAIR: b"through GOT entries that hold this module",
    act.VIA_DESCRIPTOR: b"through a TLS descriptor",
    act.TOMBSTONE: b"a mark that the target is gone",
    act.NOTHING: b"nothing to do",
    act.SKIP_BRANCH: b"rewritten to do nothing, since the symbol is absent",
    act.RELAX_GOT: b"rewritten to do without the GOT",
    act.RELAX_TO_LOCAL_EXEC: b"rewritten to use an offset from the thread pointer",
    act.RELAX_TO_INITIAL_EXEC: b"rewritten to load an offset from the thread pointer",
    act.RELAX_MODULE: b"rewritten to use the thread pointer",
}
