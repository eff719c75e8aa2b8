"""A checksum of a file that can follow a patch: a sum with one term for each word, and none for zeros."""

import cython

from ligate.core.native import Bytes, i64, load64, mix, wrap

WORD = 8
MODULUS = 1 << 64
FIRST_FACTOR = 0x5851F42D4C957F2D
FACTOR_STEP = 0x14057B7EF767814E


def checksum(data: Bytes, offset: i64) -> int:
    """The terms of the whole words in `data`, which stands at `offset` in the file."""
    total: i64 = 0
    with cython.nogil:
        factor = wrap(FIRST_FACTOR + (offset >> 3) * FACTOR_STEP)
        for word in range(len(data) >> 3):
            total = wrap(total + mix(load64(data, word << 3), factor))
            factor = wrap(factor + FACTOR_STEP)
    return total
