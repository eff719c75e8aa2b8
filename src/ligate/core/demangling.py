"""Names as the source code spells them: C++, Rust and Swift.

C++ has two spellings, and scripts depend on each. LLVM's comes from pycxxfilt. GNU's comes from the C++
runtime that pycxxfilt itself loads, which on Linux holds the same demangler as GNU binutils. Swift, and
Rust in GNU's form without hashes, come from multi-demangle. Each library is loaded at its first use,
and is called through `watchdog`.
"""

from ligate.core.errors import demangled_or_same
from ligate.core.watchdog import spell_into, spell_one, spell_texts

SWIFT_PREFIXES = (b"$s", b"$S", b"$e", b"_T0", b"@__swiftmacro_")
AT_SIGN = 0x40
RUST_HASH = b"17h"  # then 16 digits and an "E", in Rust's older scheme
BUFFER_SIZE = 1 << 16
LENGTH_LIMIT = 8192  # LLVM's C++ demangler can recurse once a byte: a longer name could overflow the stack


def llvm_spelling(name: bytes) -> bytes:
    """As LLVM's tools print it, or `name` if it is not mangled. Mach-O's leading `_` must be gone."""
    if name.startswith((b"_Z", b"___Z")):  # the second is a block's function
        if len(name) > LENGTH_LIMIT:
            return name
        import pycxxfilt

        return spell_one(pycxxfilt.itanium_demangle, name)
    if name.startswith(b"_R"):
        import pycxxfilt

        return spell_one(pycxxfilt.rust_demangle, name)
    return _by_multi_demangle(name) if name.startswith(SWIFT_PREFIXES) else name


def llvm_spellings(joined: bytes | memoryview) -> bytes:
    """The same for many names that all start with `_Z`. Each ends in a zero byte, here and in the result."""
    if not joined:
        return b""
    from pycxxfilt import itanium_demangle

    names = str(joined, "utf-8", "surrogateescape").split("\0")[:-1]
    spelled = spell_texts(itanium_demangle, names, LENGTH_LIMIT)
    return "\0".join([*spelled, ""]).encode(errors="surrogateescape")


def all_demangled_or_same(names: list[bytes]) -> list[bytes]:
    """`demangled_or_same` for many names."""
    is_plain = [name[:2] == b"_Z" and AT_SIGN not in name for name in names]
    plain = [name for name, wanted in zip(names, is_plain, strict=True) if wanted]
    spelled = iter(llvm_spellings(b"\0".join([*plain, b""])).split(b"\0"))
    return [
        next(spelled) if wanted else demangled_or_same(name)
        for name, wanted in zip(names, is_plain, strict=True)
    ]


def macho_spelling(name: bytes) -> bytes:
    """The same for a name that has Mach-O's leading `_`, which stays if nothing is mangled."""
    bare = name.removeprefix(b"_")
    spelled = llvm_spelling(bare)
    return llvm_spelling(name) if spelled == bare else spelled


def unescaped_rust(name: bytes) -> bytes | None:
    """A name of Rust's older scheme, whose `$LT$` and `..` LLVM leaves in. It ends as LLVM's spelling does.

    This is for people to read. Patterns in scripts, and the tools that mirror LLVM's, keep the escapes.
    """
    if not (b"$" in name and _has_rust_hash(name)):
        return None
    head, _, rest = name.rpartition(RUST_HASH)
    bare, suffix = head + RUST_HASH + rest[:17], rest[17:]
    spelled = _by_multi_demangle(bare)
    return None if spelled == bare else b"%s::h%s%s" % (spelled, rest[:16], suffix and b" (%s)" % suffix)


def _by_multi_demangle(name: bytes) -> bytes:
    import multi_demangle

    return spell_one(multi_demangle.demangle_symbol, name)


class GnuSpelling:
    """Spells names as GNU's tools do. It is for one thread."""

    def __init__(self) -> None:
        import ctypes

        from pycxxfilt import _cxxfilt

        runtime = ctypes.PyDLL(_cxxfilt.__file__)
        self._allocate, self._demangle = runtime["malloc"], runtime["__cxa_demangle"]
        self._allocate.restype, self._demangle.restype = ctypes.c_void_p, ctypes.c_char_p
        self._buffer, self._room = ctypes.c_void_p(), ctypes.c_size_t()
        self._arguments = self._buffer, ctypes.byref(self._room), None
        self._renew_buffer()

    def _renew_buffer(self) -> None:
        """The library frees one that a name has outgrown."""
        self._buffer.value, self._room.value = self._allocate(BUFFER_SIZE), BUFFER_SIZE

    def spell(self, name: bytes) -> bytes:
        """Any name, with its `@VERSION` kept."""
        if name.startswith(SWIFT_PREFIXES) and (spelled := llvm_spelling(name)) != name:
            return spelled
        rest = name.lstrip(b".$")
        base, at, version = rest.partition(b"@")
        if base.startswith(b"_R") or _has_rust_hash(base):
            bare = base.partition(b".")[0] if base.startswith(b"_R") else base[: base.rindex(RUST_HASH) + 20]
            spelled = llvm_spelling(bare) if base.startswith(b"_R") else _by_multi_demangle(bare)
            base = base if spelled == bare else spelled
        elif base.startswith((b"_Z", b"_GLOBAL_")):
            (base,) = self.spell_cxx([base])
        return name[: len(name) - len(rest)] + base + at + version

    def spell_cxx(self, names: list[bytes]) -> list[bytes]:
        """Many names, which can be nothing but C++."""
        return spell_into(self._demangle, names, self._arguments, BUFFER_SIZE, self._renew_buffer)


def _has_rust_hash(name: bytes) -> bool:
    rest = name.rpartition(RUST_HASH)[2]
    digits, ending = rest[:16], rest[16:18]
    is_hash = not digits.strip(b"0123456789abcdef") and len(set(digits)) >= 5
    return name.startswith(b"_ZN") and is_hash and ending in (b"E", b"E.")
