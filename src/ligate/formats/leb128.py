"""Numbers of variable length: seven bits a byte, low bits first, the top bit set in all but the last."""

from ligate.core.native import Bytes, MutableBytes, i64, inline, wrap

UNSIGNED_REST = (1 << 57) - 1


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


@inline
def sleb(data: Bytes, at: i64) -> i64:
    bits = 7 * (after_leb(data, at) - at)
    value = uleb(data, at)
    return value - (1 << bits) if bits < 64 and value >> bits - 1 else value


@inline
def uleb_size(value: i64) -> i64:
    """A negative value stands for the unsigned one with the same 64 bits."""
    size = 1
    while value >> 7 * size and size < 9:
        size += 1
    return size + (value < 0)


@inline
def put_uleb(out: MutableBytes, at: i64, value: i64) -> i64:
    """Return the position after it."""
    while value >> 7:
        out[at] = value & 0x7F | 0x80
        at, value = at + 1, value >> 7 & UNSIGNED_REST
    out[at] = value
    return at + 1


@inline
def put_sleb(out: MutableBytes, at: i64, value: i64) -> i64:
    while not -0x40 <= value < 0x40:
        out[at] = value & 0x7F | 0x80
        at, value = at + 1, value >> 7
    out[at] = value & 0x7F
    return at + 1
