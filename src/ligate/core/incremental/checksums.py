"""The checksum of a file with holes, which tells of damage that has left the file's time alone.

It is a sum over the words, to which a zero adds nothing. So holes need not be read, wherever the file system
has put them, and threads can share the rest.
"""

import errno
import os

from ligate.core.buffers import column_of
from ligate.core.incremental.keys import weigh_words
from ligate.core.threads import Pool

WORD = 8


def checksum(descriptor: int, contents: memoryview, pool: Pool) -> int:
    """`contents` is a mapping of the file, whose size is a multiple of WORD."""
    words, extents = contents.cast("l"), _data_extents(descriptor, len(contents))

    def weigh(share: int) -> int:
        cuts = [
            start + (end - start) * each // pool.threads
            for start, end in extents
            for each in (share, share + 1)
        ]
        return weigh_words(words, column_of(cuts))

    return sum(pool.map(weigh, range(pool.threads))) % 2**64


def _data_extents(descriptor: int, size: int) -> list[tuple[int, int]]:
    """In words."""
    extents, end = [], 0
    while end < size:
        try:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
            end = os.lseek(descriptor, start, os.SEEK_HOLE)
        except OSError as failure:  # there is no more, or the file system will not say
            start, end = size if failure.errno == errno.ENXIO else end, size
        extents.append((start // WORD, end // WORD))
    return extents
