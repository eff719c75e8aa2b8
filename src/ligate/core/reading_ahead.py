"""Read many small files on all threads, before the command line is worked through in order.

Whatever goes wrong here is passed over: the file is then opened in its turn, and the failure reported.
"""

import os

import cython

from ligate.core.buffers import InputSpace, new_column
from ligate.core.columns import running_totals
from ligate.core.native import Bytes, Column, MutableBytes, examine_file, find_byte, i64, read_file, table
from ligate.core.threads import Pool

SIZE_LIMIT = 64 << 10  # above this, mapping is cheaper
FILES_PER_TASK = 256


@table
class _Batch:
    def __init__(self, paths: Bytes, count: i64, space: InputSpace, pool: Pool) -> None:
        self._paths: Bytes = paths
        self._path_start: Column = new_column(count + 1)
        for file in range(count):
            self._path_start[file + 1] = find_byte(paths, 0, self._path_start[file], len(paths)) + 1
        self.identity: Column = new_column(2 * count)
        self.size: Column = new_column(count)  # -1 for a file that is passed over
        self._room_needed: Column = new_column(count)
        pool.over_rows(self._examine, count, FILES_PER_TASK)

        self.offset: Column = running_totals(self._room_needed)
        start, room = space.allocate(self.offset[count])
        self.start: i64 = start
        self._room: MutableBytes = room
        pool.over_rows(self._read, count, FILES_PER_TASK)

    def _examine(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                size = examine_file(self._paths, self._path_start[file], self.identity, file)
                self.size[file] = size if size < SIZE_LIMIT else -1
                self._room_needed[file] = self.size[file] + 16 & -16

    def _read(self, first: i64, last: i64) -> None:
        """Asking for a byte too many shows a file that has grown since."""
        with cython.nogil:
            for file in range(first, last):
                size, path = self.size[file], self._path_start[file]
                if (
                    size >= 0
                    and read_file(self._paths, path, self._room, self.offset[file], size + 1) != size
                ):
                    self.size[file] = -1


def read_ahead(space: InputSpace, paths: list[str], pool: Pool) -> None:
    """Afterwards, `space.add_path` has those that are small at hand."""
    joined = os.fsencode("\0".join([*paths, ""]))
    if joined.count(0) == len(paths):
        batch: _Batch = _Batch(memoryview(joined), len(paths), space, pool)
        identities = memoryview(batch.identity).cast("B").cast("L")  # unsigned, as `os.stat` has them
        for file in range(len(paths)):
            if batch.size[file] >= 0:
                identity = identities[2 * file], identities[2 * file + 1]
                space.note_file(paths[file], identity, (batch.start + batch.offset[file], batch.size[file]))
