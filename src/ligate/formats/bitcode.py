"""LLVM's bitcode, which the linkers only recognize."""

from ligate.core.native import Bytes, i64, inline, starts_with

MAGIC, WRAPPER_MAGIC = b"BC\xc0\xde", b"\xde\xc0\x17\x0b"  # Apple's targets have the wrapper
BITCODE_SIGNATURES = MAGIC, WRAPPER_MAGIC


@inline
def is_bitcode(data: Bytes, start: i64) -> bool:
    is_wrapped = starts_with(data, start, b"\xde\xc0\x17\x0b")
    return is_wrapped or starts_with(data, start, b"BC\xc0\xde")
