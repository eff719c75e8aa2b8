"""What to do about a relocation, for every architecture.

The answer depends on the relocation's kind, the category of its symbol, whether its section is
writable, and the kind of output. It is worked out here the first time that a combination occurs,
and kept in a table for the kernels.

An address that the loader decides cannot be written into code. Position-independent code therefore
loads it from the GOT, or calls a PLT entry that does. Code compiled for an executable assumes that all
addresses are known, and the linker makes that true: a library's variable is copied into the executable,
and a library's function takes the address of its PLT entry.

A thread-local variable lies in a block that each module has in each thread. In general, code asks the
runtime, with a pair of GOT entries (module, offset) or a descriptor. The blocks of an executable and of
the libraries that it starts with lie at fixed offsets from the thread pointer, so in an executable the
call is rewritten: to a constant for its own variables (local exec), or else to a load of the offset
from the GOT (initial exec).
"""

from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture
from ligate.elf.settings import Settings

NEEDS = {
    act.VIA_COPY: sym.NEEDS_COPY,
    act.VIA_CANONICAL_PLT: sym.NEEDS_PLT | sym.NEEDS_CANONICAL_PLT,
    act.VIA_IFUNC_PLT: sym.NEEDS_PLT,
    act.REBASE_IFUNC_PLT: sym.NEEDS_PLT,
    act.BIND: sym.NEEDS_DYNAMIC_SYMBOL,
    act.VIA_PLT: sym.NEEDS_PLT,
    act.VIA_GOT: sym.NEEDS_GOT,
    act.GOT_ADDRESS: sym.NEEDS_GOT_BASE,
    act.VIA_TP_SLOT: sym.NEEDS_TP_SLOT,
    act.VIA_TLS_PAIR: sym.NEEDS_TLS_PAIR,
    act.VIA_MODULE_PAIR: sym.NEEDS_MODULE_PAIR,
    act.VIA_DESCRIPTOR: sym.NEEDS_DESCRIPTOR,
    act.RELAX_TO_INITIAL_EXEC: sym.NEEDS_TP_SLOT,
}

# What becomes of a relaxation when the instructions are not ones that the architecture knows.
UNRELAXED = {
    kinds.GOT_LOAD: act.VIA_GOT,
    kinds.TP_SLOT: act.VIA_TP_SLOT,
    kinds.TP_SLOT_ADDRESS: act.VIA_TP_SLOT,
    kinds.TLS_PAIR: act.VIA_TLS_PAIR,
    kinds.MODULE_PAIR: act.VIA_MODULE_PAIR,
}

_CALLS = (kinds.CALL, kinds.BRANCH)
_DISTANCES = (kinds.DISTANCE, kinds.LOADER_DISTANCE, *_CALLS)
_THREAD_LOCAL = (act.THREAD_LOCAL, act.DYNAMIC_THREAD_LOCAL)
_MAYBE_THREAD_LOCAL = (*_THREAD_LOCAL, act.ABSENT, act.DYNAMIC_UNDEFINED)


def unrelaxed(kind: int, settings: Settings) -> int:
    if kind == kinds.TP_SLOT_ADDRESS and settings.pic:
        return _not_position_independent(settings)
    return UNRELAXED.get(kind, act.REPORT_TLS_SEQUENCE)


def decide(kind: int, category: int, context: int, arch: Architecture, settings: Settings) -> int:
    if kind == kinds.UNKNOWN:
        return act.REPORT_TYPE
    if kind == kinds.NONE:
        return act.NOTHING
    if context == act.NOT_LOADED:
        return _for_debuggers(kind, category)
    if kind == kinds.GOT_BASE:
        return act.GOT_ADDRESS
    if category == act.MISSING:
        return act.REPORT_UNDEFINED
    if category == act.DISCARDED:
        return act.REPORT_DISCARDED
    if kind == kinds.SIZE:
        return (
            act.BIND if category >= act.DYNAMIC_DATA and not _is_zero(category, settings) else act.SYMBOL_SIZE
        )
    if kind >= kinds.TP_OFFSET:
        fits = category in _MAYBE_THREAD_LOCAL or kind == kinds.MODULE_PAIR
        return (
            _thread_local(kind, category >= act.DYNAMIC_DATA, settings) if fits else act.REPORT_TLS_MISMATCH
        )
    if category in _THREAD_LOCAL:
        return act.REPORT_TLS_MISMATCH
    if kind in (kinds.GOT_ENTRY, kinds.GOT_LOAD):
        # A static PIE starts with a GOT that nothing has relocated yet.
        relaxes = settings.relax or (settings.pie and settings.no_interpreter)
        return act.RELAX_GOT if kind == kinds.GOT_LOAD and category == act.PLAIN and relaxes else act.VIA_GOT
    if category >= act.DYNAMIC_DATA:
        return _dynamic_address(kind, category, context, arch, settings)
    if category == act.ABSENT and _is_at_place(kind, arch):
        return act.SKIP_BRANCH
    return _known_address(kind, category, settings)


def _for_debuggers(kind: int, category: int) -> int:
    if category in (act.DISCARDED, act.MISSING):
        return act.TOMBSTONE
    if kind in (kinds.POINTER, kinds.ADDRESS, *_DISTANCES):
        return act.DIRECT
    others = {
        kinds.DTP_OFFSET: act.FROM_TLS_BLOCK,
        kinds.SIZE: act.SYMBOL_SIZE,
        kinds.GOT_BASE: act.GOT_ADDRESS,
    }
    return others.get(kind, act.REPORT_TYPE)


def _not_position_independent(settings: Settings) -> int:
    return act.REPORT_NOT_PIC if settings.shared else act.REPORT_NOT_PIE


def _is_zero(category: int, settings: Settings) -> bool:
    """Whether a symbol is weak, and missing from all the inputs."""
    return (
        category == act.DYNAMIC_UNDEFINED and settings.reports_undefined and not settings.undefined_is_warning
    )


def _is_at_place(kind: int, arch: Architecture) -> bool:
    """On AArch64, a distance to an absent symbol is zero, and a branch to one does nothing."""
    return kind in _DISTANCES and arch.absent_is_always_in_range


def _known_address(kind: int, category: int, settings: Settings) -> int:
    if kind in _CALLS and (category == act.INDIRECT or (category == act.FIXED and settings.pic)):
        return act.VIA_PLT
    if category in (act.FIXED, act.ABSENT):
        unknown = settings.pic and kind in _DISTANCES and category == act.FIXED
        return act.REPORT_FIXED_DISTANCE if unknown else act.DIRECT
    if settings.pic and kind == kinds.ADDRESS:
        return _not_position_independent(settings)
    if settings.pic and kind == kinds.POINTER:
        rebase = act.REBASE if settings.fills_relocated_words else act.REBASE_BLANK
        return act.REBASE_IFUNC_PLT if category == act.INDIRECT else rebase
    return act.VIA_IFUNC_PLT if category == act.INDIRECT else act.DIRECT


def _dynamic_address(kind: int, category: int, context: int, arch: Architecture, settings: Settings) -> int:
    # Only i386 has the second, and there only a branch can hold a distance from the code.
    if kind in _CALLS or (
        kind == kinds.LOADER_DISTANCE and context == act.CODE and _can_branch(category, settings)
    ):
        return act.VIA_PLT
    # Where code has zero built in for a weak symbol, pointers to it must agree.
    if kind == kinds.POINTER and (
        settings.pic or (context == act.WRITABLE and not _is_zero(category, settings))
    ):
        return act.BIND
    action = _stand_in(kind, category, arch, settings)
    return (
        act.BIND if action >= act.FIRST_REPORT and kind in (kinds.POINTER, kinds.LOADER_DISTANCE) else action
    )


def _can_branch(category: int, settings: Settings) -> bool:
    """Whether a branch that has not prepared for the PLT can use it all the same."""
    return category != act.DYNAMIC_DATA and not settings.pic


def _stand_in(kind: int, category: int, arch: Architecture, settings: Settings) -> int:
    """How the output gives another module's symbol an address of its own, if it can."""
    if settings.shared or (settings.pie and (kind == kinds.ADDRESS or category == act.DYNAMIC_UNDEFINED)):
        return _not_position_independent(settings)
    if category == act.DYNAMIC_UNDEFINED:
        # There is nothing to copy, but its address is settled all the same: zero.
        return act.SKIP_BRANCH if _is_at_place(kind, arch) else act.VIA_COPY
    if category == act.DYNAMIC_CODE:
        return act.REPORT_NOT_PIE if settings.pie and arch.plt_needs_register else act.VIA_CANONICAL_PLT
    return act.VIA_COPY if settings.copy_relocations else act.REPORT_NOT_PIC


def _thread_local(kind: int, is_dynamic: bool, settings: Settings) -> int:
    if kind == kinds.DTP_OFFSET:
        return act.FROM_TLS_BLOCK
    if kind == kinds.TP_OFFSET:
        return act.REPORT_NOT_PIC if settings.shared or is_dynamic else act.FROM_THREAD_POINTER
    if settings.shared and kind in (kinds.DESCRIPTOR, kinds.DESCRIPTOR_CALL):
        return act.VIA_DESCRIPTOR if kind == kinds.DESCRIPTOR else act.NOTHING
    if settings.shared or (is_dynamic and kind in (kinds.TP_SLOT, kinds.TP_SLOT_ADDRESS)):
        return unrelaxed(kind, settings)
    if kind == kinds.MODULE_PAIR:
        return act.RELAX_MODULE
    return act.RELAX_TO_INITIAL_EXEC if is_dynamic else act.RELAX_TO_LOCAL_EXEC
