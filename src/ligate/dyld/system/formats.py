"""The conversions of printf, scanf and strftime that the host spells differently.

Few formats have one. So machine code looks first, and only those formats go through Python.
"""

from __future__ import annotations

from ligate.dyld.host.gates import gate
from ligate.dyld.host.memory import allocate, constant_string, host_address, store, string_at, wide_text_at
from ligate.dyld.host.x86_64 import EQUAL, NOT_EQUAL, R10, RAX, RBP, RCX, RDI, RSI, X86

KINDS = ("Format", "WideFormat", "TimeFormat", "WideTimeFormat")
MODIFIERS = "-+ #0123456789.*$'"
OLD_LONGS = {"D": "ld", "O": "lo", "U": "lu"}
ARM64_LONG_DOUBLES = {f"L{letter}": f"l{letter}" for letter in "aAeEfFgG"}  # they are doubles
TIMES = {"+": "a %b %e %H:%M:%S %Z %Y", "v": "e-%b-%Y"}

_filters: dict[str, int] = {}


def format_filter(kind: str, is_native: bool) -> int:
    """A host function that takes the guest's format, and returns the host's."""
    if kind not in _filters:
        modifiers, spellings = MODIFIERS, OLD_LONGS if is_native else OLD_LONGS | ARM64_LONG_DOUBLES
        if "Time" in kind:
            modifiers, spellings = "", TIMES

        def narrow(address: int) -> int:
            text = _respelled(string_at(address).decode("latin-1"), modifiers, spellings)
            return constant_string(text.encode("latin-1"))

        def wide(address: int) -> int:
            text = wide_text_at(address)
            if not any(each[0] in text for each in spellings):
                return address
            respelled = _respelled(text, modifiers, spellings) + "\0"
            return constant_string(respelled.encode("utf-32-le", "surrogatepass"))

        letters = {each[0] for each in spellings}
        is_wide = kind.startswith("Wide")
        _filters[kind] = gate(wide, ("",)) if is_wide else _scanner(modifiers, letters, gate(narrow, ("",)))
    return _filters[kind]


def _respelled(text: str, modifiers: str, spellings: dict[str, str]) -> str:
    import re

    before = f"%[{re.escape(modifiers)}]*" if modifiers else "%"
    conversion = rf"%%|{before}l?\[\^?\]?[^\]]*\]|({before})({'|'.join(map(re.escape, spellings))})"
    return re.sub(conversion, lambda found: found[1] + spellings[found[2]] if found[1] else found[0], text)


def _scanner(modifiers: str, letters: set[str], respell: int) -> int:
    """Pass a format to `respell` if one of `letters` follows a % and its modifiers, or else return it."""
    whole, rest, itself = RBP[-8], RBP[-16], allocate(8)
    code = X86()
    code.enter(16)
    code.move(whole, RDI)
    code.call_with(host_address("strchr"), RSI, ord("%"))
    with code.when(RAX, NOT_EQUAL, 0):
        code.add(RAX, 1)
        code.move(rest, RAX)
        code.call_with(host_address("strspn"), RAX, constant_string(modifiers.encode()))
        code.add(RAX, rest)
        code.load_byte(RCX, RAX[0])
        code.move(RDI, whole)
        for letter in sorted(letters):
            with code.when(RCX, EQUAL, ord(letter)):
                code.leave()
                code.jump(respell)
        with code.when(RCX, NOT_EQUAL, 0):
            code.address_of(RSI, RAX[1])
            code.leave()
            code.move(R10, itself)
            code.jump(R10[0])
    code.move(RAX, whole)
    code.leave_and_return()
    store(itself, scan := code.finish())

    code = X86()
    code.move(RSI, RDI)
    with code.when(RDI, NOT_EQUAL, 0):
        code.jump(scan)
    code.move(RAX, 0)
    code.ret()
    return code.finish()
