"""Numbers of variable length: seven bits a byte, low bits first, the top bit set in all but the last."""

from ligate.core.native import Bytes, i64, inline, wrap


@inline
def uleb(data: Bytes, at: i64) -> i64:
    value = shift = 0
    while shift < 64:
        value |= (data[at] & 0x7F) << shift
        if data[at] < 0x80:
            break
        at, shift = at + 1, shift + 7
    return wrap(value)


@inline
def after_leb(data: Bytes, at: i64) -> i64:
    while data[at] >= 0x80:
        at += 1
    return at + 1
