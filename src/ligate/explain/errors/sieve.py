"""Pick out, from a million symbols, the few that an undefined one may have been meant for.

Demangling them all would take many seconds, so the sieve works on names as they are stored. A name passes
if it holds the wanted identifier as the mangling spells it, length first, or if its letters are within
one slip of the wanted name's. Those that share most of their start and end with that name are kept, and
plain Python judges them.
"""

import cython

from ligate.core.buffers import column_of, ints_of, new_bytes, new_column, new_ints, read_bytes
from ligate.core.names import Names, hash_bytes
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    find_byte,
    i64,
    inline,
    load16,
    load32,
    native,
    same_bytes,
    table,
)

KEPT = 24  # for each query
LETTER_LIMIT = 256  # a longer name is not typed by hand
SAME_NAME, ONE_SLIP = 1 << 50, 1 << 40  # added to a score
LOWER_CASE = 0x20


@table
class NameList:
    """Names that lie in `data`. A row of length 0 is passed over."""

    def __init__(self, data: Bytes, start: Column, length: Ints) -> None:
        self.data: Bytes = data
        self.start: Column = start
        self.length: Ints = length

    def name(self, row: i64) -> bytes:
        return read_bytes(self.data, self.start[row], self.length[row])


def list_symbols(entries: Bytes, strings: Bytes, layout: tuple[int, int, int], defined: bool) -> NameList:
    """The defined or the undefined entries of a symbol table.

    In ELF and Mach-O alike, an entry starts with its name's offset. `layout` gives an entry's size, and
    the offset and the mask of the 16 bits that are zero if it is undefined.
    """
    size: i64 = layout[0]
    field: i64 = layout[1]
    mask: i64 = layout[2]
    count: i64 = len(entries) // size
    names: NameList = NameList(strings, new_column(count), new_ints(count))
    with cython.nogil:
        for row in range(count):
            start = load32(entries, row * size)
            if (load16(entries, row * size + field) & mask != 0) == defined and start < len(strings):
                names.start[row], names.length[row] = (
                    start,
                    find_byte(strings, 0, start, len(strings)) - start,
                )
    return names


def list_names(names: list[bytes]) -> NameList:
    starts = [0]
    for name in names:
        starts.append(starts[len(starts) - 1] + len(name))
    lengths = ints_of([len(name) for name in names])
    return NameList(memoryview(b"".join(names)), column_of(starts), lengths)


@table
class NameSet:
    def __init__(self, names: list[bytes]) -> None:
        listed: NameList = list_names(names)
        self.names: set[bytes] = set(names)
        self._table: Names = Names(listed.data, len(names))
        for row in range(len(names)):
            self._table.describe(row, listed.start[row], listed.length[row], 0)
        self._table.intern(0, len(names))

    def rows_among(self, names: NameList) -> list[int]:
        rows = []
        for row in range(len(names.length)):
            if (
                names.length[row]
                and self._table.look_up(names.data, names.start[row], names.length[row]) >= 0
            ):
                rows.append(row)
        return rows


@inline
def _common_start(left: Bytes, at: i64, right: Bytes, start: i64, limit: i64) -> i64:
    count = 0
    while count < limit and left[at + count] == right[start + count]:
        count += 1
    return count


@inline
def _common_end(left: Bytes, end: i64, right: Bytes, stop: i64, limit: i64) -> i64:
    count = 0
    while count < limit and left[end - count - 1] == right[stop - count - 1]:
        count += 1
    return count


@table
class Sieve:
    """A query is a name, and an identifier of two bytes or more. Chains of queries hold 1 + each."""

    def __init__(self, names: list[bytes], identifiers: list[bytes]) -> None:
        count: i64 = len(names)
        self._names: NameList = list_names(names)
        self._identifiers: NameList = list_names(identifiers)
        self._by_pair: Ints = new_ints(1 << 16)  # by the first two bytes of the identifier
        self._next_by_pair: Ints = new_ints(count)
        self._letters: MutableBytes = new_bytes((count + 1) * LETTER_LIMIT)  # the candidate's come last
        self._letter_count: Ints = new_ints(count + 1)
        self._by_count: Ints = new_ints(LETTER_LIMIT + 2)
        self._next_by_count: Ints = new_ints(count)
        self._candidate: i64 = count

        # KEPT rows for each query
        self._score: Column = new_column(count * KEPT)
        self._hash: Column = new_column(count * KEPT)
        self._source: Column = new_column(count * KEPT)
        self._row: Column = new_column(count * KEPT)

        # Of the list that is being read
        self._key: i64 = 0
        self._scope: i64 = 0
        for query in range(count):
            pair = load16(self._identifiers.data, self._identifiers.start[query])
            self._next_by_pair[query], self._by_pair[pair] = self._by_pair[pair], query + 1
            letters = self._take_letters(query, self._names, query)
            self._next_by_count[query], self._by_count[letters] = self._by_count[letters], query + 1

    def read(self, names: NameList, key: i64, scope: i64) -> None:
        """Of equal names in one scope, the first is kept."""
        self._key, self._scope = key, scope
        with cython.nogil:
            for row in range(len(names.length)):
                if names.length[row]:
                    self._match_identifiers(names, row)
                    self._match_letters(names, row)

    def kept(self, query: i64) -> list[tuple[int, int]]:
        """The key of each list, and the row in it. The best come first."""
        places = range(query * KEPT, (query + 1) * KEPT)
        ranked = sorted([(-self._score[at], self._source[at], self._row[at]) for at in places])
        return [(key, row) for score, key, row in ranked if score]

    @inline
    def _match_identifiers(self, names: NameList, row: i64) -> None:
        end = names.start[row] + names.length[row]
        for at in range(names.start[row], end - 1):
            query = self._by_pair[load16(names.data, at)] - 1
            while query >= 0:
                start, length = self._identifiers.start[query], self._identifiers.length[query]
                if at + length <= end and same_bytes(names.data, at, self._identifiers.data, start, length):
                    self._offer(query, names, row, 1)
                query = self._next_by_pair[query] - 1

    @inline
    def _take_letters(self, place: i64, names: NameList, row: i64) -> i64:
        """Without digits, which also give lengths, and without case or underscores."""
        count = 0
        for at in range(names.start[row], names.start[row] + min(names.length[row], LETTER_LIMIT)):
            letter = names.data[at] | LOWER_CASE
            self._letters[place * LETTER_LIMIT + count] = letter
            count += 0x61 <= letter <= 0x7A
        self._letter_count[place] = count
        return count

    @inline
    def _match_letters(self, names: NameList, row: i64) -> None:
        letters = self._take_letters(self._candidate, names, row)
        for count in range(max(letters - 1, 0), letters + 2):
            query = self._by_count[count] - 1
            while query >= 0:
                if self._is_one_slip(query):
                    self._offer(query, names, row, ONE_SLIP)
                query = self._next_by_count[query] - 1

    @inline
    def _is_one_slip(self, query: i64) -> bool:
        """Whether at most one letter is added, dropped, changed, or swapped with its neighbor."""
        ours, theirs = query * LETTER_LIMIT, self._candidate * LETTER_LIMIT
        wanted, found = self._letter_count[query], self._letter_count[self._candidate]
        shorter = min(wanted, found)
        same = _common_start(self._letters, ours, self._letters, theirs, shorter)
        rest = max(wanted, found) - same
        rest -= _common_end(self._letters, ours + wanted, self._letters, theirs + found, shorter - same)
        if rest != 2 or wanted != found:
            return rest <= 1
        ours, theirs = ours + same, theirs + same
        return (
            self._letters[ours] == self._letters[theirs + 1]
            and self._letters[ours + 1] == self._letters[theirs]
        )

    @native
    def _offer(self, query: i64, names: NameList, row: i64, merit: i64) -> None:
        ours, theirs = self._names.start[query], names.start[row]
        wanted, found = self._names.length[query], names.length[row]
        shorter = min(wanted, found)
        same = _common_start(self._names.data, ours, names.data, theirs, shorter)
        same += _common_end(self._names.data, ours + wanted, names.data, theirs + found, shorter - same)
        score = merit + (SAME_NAME if same == wanted == found else 0) + (same << 8)
        score += 0xFF - min(max(wanted, found) - shorter, 0xFF)
        worst = query * KEPT
        for at in range(query * KEPT, (query + 1) * KEPT):
            worst = at if self._score[at] < self._score[worst] else worst
        if score <= self._score[worst]:
            return
        hashed = hash_bytes(names.data, theirs, found) << 8 | self._scope
        for at in range(query * KEPT, (query + 1) * KEPT):
            if self._hash[at] == hashed:
                self._score[at] = max(self._score[at], score)
                return
        self._score[worst], self._hash[worst] = score, hashed
        self._source[worst], self._row[worst] = self._key, row
