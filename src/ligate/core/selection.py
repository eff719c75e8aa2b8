"""Choose the archive members that a link needs.

Files are visited in command-line order. A member is loaded when it defines a name that is wanted and
not yet defined. Otherwise its definitions stay on offer, so that a later file can still load it: the
order of archives matters only when several define a name, and then the first wins. A loaded file's
references are followed depth first. These are lld's rules, with two from GNU ld: a common symbol
loads a later member that defines it as initialized data, and an optional shared library loads nothing until
something uses it.

The walk is serial, since its order is its meaning, but it handles only integers.
"""

import cython

from ligate.core.buffers import new_bytes, new_ints
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    i64,
    inline,
    native,
    prefetch_int_rows,
    prefetch_span,
    table,
)

# What a symbol says about its name. A name's state is the union of what loaded files have said.
DEFINES = 1
DEFINES_COMMON = 2
DEFINES_SHARED = 4
WANTS = 8
REFUSES_SHARED = 16  # a hidden reference, which no shared library can satisfy
REPLACES_COMMON = 32
WANTS_SHARED = 64  # a reference that is already tied to some shared library
BEATS_COMMON = 128  # a definition that is not weak


@table
class Selection:
    """File `f` owns the symbols from `first[f]` up to `last[f]`; `says` is filled by the caller."""

    def __init__(
        self, first: Column, last: Column, is_lazy: Ints, name: Ints, count: i64, says: MutableBytes
    ) -> None:
        """`name` holds each symbol's, and all are below `count`."""
        self._first: Column = first
        self._last: Column = last
        self._is_lazy: Ints = is_lazy
        self._name: Ints = name
        self._says: MutableBytes = says
        self._state: MutableBytes = new_bytes(count)
        self._offer: Ints = new_ints(count)  # 1 + the first unloaded file to define each name
        self._cursor: Ints = new_ints(len(first))  # the next symbol to follow in each file
        self._stack: Ints = new_ints(len(first))
        self._count: i64 = 0
        self.is_optional: Ints = new_ints(len(first))  # set by the caller, and cleared on first use
        self._library: Ints = new_ints(count)  # 1 + the first shared library to define each name
        self.rank: Ints = new_ints(len(first))  # a file's place in load order, from 1; 0 if not loaded
        self.loaded: Ints = new_ints(len(first))  # the files in load order
        self.wanted_name: Ints = new_ints(len(first))  # the name that loaded a member
        self.wanted_by: Ints = new_ints(len(first))  # 1 + the file that wanted that name, if `run` tells
        self._first_wanter: Ints = new_ints(0)  # by name: 1 + a file

    def run(self, tells_who: bool = False) -> None:
        self._first_wanter = new_ints(len(self._state) * tells_who)
        with cython.nogil:
            for file in range(len(self._first)):
                if not self._is_lazy[file] or self._offer_or_want(file):
                    self._load(file)
        self.loaded = self.loaded[: self._count]

    @inline
    def _is_missing(self, name: i64) -> bool:
        state = self._state[name]
        if state & (DEFINES | DEFINES_COMMON) or not state & WANTS:
            return False
        return not state & DEFINES_SHARED or state & REFUSES_SHARED != 0

    @native
    def _offer_or_want(self, file: i64) -> bool:
        """Put a member's definitions on offer, unless one of them is needed now."""
        following = min(file + 1, len(self._first) - 1)
        prefetch_int_rows(self._name, self._first[following], self._last[following])
        prefetch_span(self._says, self._first[following], self._last[following] - self._first[following])
        for symbol in range(self._first[file], self._last[file]):
            says = self._says[symbol]
            if says & (DEFINES | DEFINES_COMMON):
                name = self._name[symbol]
                only_common = self._state[name] & (BEATS_COMMON | DEFINES_COMMON) == DEFINES_COMMON
                if self._is_missing(name) or (only_common and says & REPLACES_COMMON):
                    self.wanted_name[file] = name
                    self.wanted_by[file] = self._first_wanter[name] if len(self._first_wanter) else 0
                    return True
                if not self._offer[name]:
                    self._offer[name] = file + 1
        return False

    @native
    def _load(self, file: i64) -> None:
        self._enter(file, 0)
        depth = 0
        while depth >= 0:
            member = self._next_wanted_file(self._stack[depth])
            if member < 0:
                depth -= 1
            else:
                depth += 1
                self._enter(member, depth)

    @native
    def _enter(self, file: i64, depth: i64) -> None:
        """Start on a file's references. Only an optional library can be entered twice."""
        self._stack[depth] = file
        if not self.rank[file]:
            self.loaded[self._count] = file
            self._count += 1
            self.rank[file] = self._count
            self._define(file)
        self._cursor[file] = self._last[file] if self.is_optional[file] else self._first[file]

    @inline
    def _define(self, file: i64) -> None:
        prefetch_int_rows(self._name, self._first[file], self._last[file])
        prefetch_span(self._says, self._first[file], self._last[file] - self._first[file])
        for symbol in range(self._first[file], self._last[file]):
            says, name = self._says[symbol], self._name[symbol]
            if says & DEFINES_SHARED and not self._library[name]:
                self._library[name] = file + 1
                if self._is_missing(name):
                    self.is_optional[file] = False
            if says & (DEFINES | DEFINES_COMMON | DEFINES_SHARED):
                self._note_wanter(file, name, says & DEFINES_COMMON)
                self._state[name] |= says

    @inline
    def _note_wanter(self, file: i64, name: i64, want: i64) -> None:
        if len(self._first_wanter) and want & ~self._state[name] and not self._first_wanter[name]:
            self._first_wanter[name] = file + 1

    @native
    def _next_wanted_file(self, file: i64) -> i64:
        for symbol in range(self._cursor[file], self._last[file]):
            if self._says[symbol] & (WANTS | WANTS_SHARED | REFUSES_SHARED):
                name = self._name[symbol]
                self._note_wanter(file, name, self._says[symbol] & WANTS)
                self._state[name] |= self._says[symbol]
                if self._is_missing(name) and self._offer[name]:
                    self._cursor[file] = symbol + 1
                    self.wanted_name[self._offer[name] - 1] = name
                    self.wanted_by[self._offer[name] - 1] = file + 1
                    return self._offer[name] - 1
                is_shared = self._state[name] & (DEFINES | DEFINES_SHARED) == DEFINES_SHARED
                if is_shared and self.is_optional[self._library[name] - 1]:
                    self.is_optional[self._library[name] - 1] = False
                    self._cursor[file] = symbol + 1
                    return self._library[name] - 1
        return -1
