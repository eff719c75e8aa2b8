"""Match names against shell patterns: `*`, `?`, `[a-z]`, `[!a-z]`, and `\\` to escape.

A name is tried against few of the patterns, however many there are. Each is filed in one of three ways:

- a plain name, in a hash table;
- one such as `*word*`, by three bytes of the word, so that one walk along a name serves them all;
- any other, in a trie by its literal prefix.
"""

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.names import Names
from ligate.core.native import (
    Bytes,
    Column,
    Ints,
    MutableBytes,
    find_byte,
    i64,
    inline,
    native,
    same_bytes,
    table,
)

NO_MATCH = -1

# A pattern is a list of steps: a byte, or one of these.
END, STAR, ANY, FIRST_SET = range(256, 260)

ASTERISK, QUESTION_MARK, BACKSLASH, OPEN_BRACKET, CLOSE_BRACKET = 0x2A, 0x3F, 0x5C, 0x5B, 0x5D
EXCLAMATION_MARK, CARET, HYPHEN = 0x21, 0x5E, 0x2D

CUE_LENGTH, CUE_BITS = 3, 12


def has_wildcards(pattern: bytes) -> bool:
    return b"*" in pattern or b"?" in pattern or b"[" in pattern


def escape(name: bytes) -> bytes:
    """A pattern that matches only `name`."""
    return name.replace(b"\\", b"\\\\").replace(b"*", b"\\*").replace(b"?", b"\\?").replace(b"[", b"\\[")


@inline
def _next_cue(cue: i64, byte: i64) -> i64:
    """A rolling hash of the last CUE_LENGTH bytes."""
    return (cue << CUE_BITS // CUE_LENGTH ^ byte) & (1 << CUE_BITS) - 1


@table
class Globs:
    """Patterns, numbered from 0, for names that lie in `data`."""

    def __init__(self, patterns: list[bytes], data: Bytes) -> None:
        text, count = b"".join(patterns), len(patterns)
        self._data: Bytes = data
        self._text: Bytes = memoryview(text)
        self._start: Column = new_column(count + 1)
        for pattern in range(count):
            self._start[pattern + 1] = self._start[pattern] + len(patterns[pattern])
        self._is_plain: MutableBytes = new_bytes(count)
        size = self._find_plain_names()  # of the other patterns

        self._steps: Ints = new_ints(size + count)
        self._first_step: Ints = new_ints(count)
        others = [patterns[pattern] for pattern in range(count) if not self._is_plain[pattern]]
        self._sets: MutableBytes = new_bytes(256 * b"".join(others).count(b"["))
        self._step_count: i64 = 0
        self._set_count: i64 = 0

        # Patterns that are filed in one place form a chain, in ascending order. A link is 1 + a pattern.
        self._next_pattern: Ints = new_ints(count)
        self._names: Names = Names(memoryview(text), count)
        self._first_of_name: Ints = new_ints(count)
        self._longest_name: i64 = -1
        self._first_of_cue: Ints = new_ints(0)
        self._cue_load: Ints = new_ints(0)  # by cue: the length of its chain
        self._cue_end: Ints = new_ints(count)  # by pattern: how many bytes of its word the cue ends

        # The trie. Node 0 is the root, and also stands for "none".
        self._byte: MutableBytes = new_bytes(size + 1)
        self._child: Ints = new_ints(size + 1)
        self._sibling: Ints = new_ints(size + 1)
        self._node_count: i64 = 1
        self._first_pattern: Ints = new_ints(size + 1)

        for pattern in range(count - 1, -1, -1):
            if self._is_plain[pattern]:
                self._enter_name(pattern)
                continue
            self._compile(pattern, self._start[pattern], self._start[pattern + 1])
            if not self._has_cue(pattern):
                self._enter(pattern)
                continue
            if not len(self._first_of_cue):
                self._first_of_cue, self._cue_load = new_ints(1 << CUE_BITS), new_ints(1 << CUE_BITS)
            self._enter_cue(pattern)

    def _find_plain_names(self) -> int:
        size: i64 = 0
        for pattern in range(len(self._is_plain)):
            start, end = self._start[pattern], self._start[pattern + 1]
            plain = find_byte(self._text, ASTERISK, start, end)
            plain = find_byte(self._text, QUESTION_MARK, start, plain)
            plain = find_byte(self._text, OPEN_BRACKET, start, plain)
            plain = find_byte(self._text, BACKSLASH, start, plain)
            self._is_plain[pattern] = plain == end
            size += 0 if plain == end else end - start
        return size

    @inline
    def _chain(self, heads: Ints, place: i64, pattern: i64) -> None:
        self._next_pattern[pattern] = heads[place]
        heads[place] = pattern + 1

    @native
    def _enter_name(self, pattern: i64) -> None:
        length = self._start[pattern + 1] - self._start[pattern]
        self._names.describe(pattern, self._start[pattern], length, 0)
        self._names.intern(pattern, pattern + 1)
        self._chain(self._first_of_name, self._names.id[pattern], pattern)
        self._longest_name = max(self._longest_name, length)

    @native
    def _has_cue(self, pattern: i64) -> bool:
        step = self._first_step[pattern]
        if self._steps[step] != STAR:
            return False
        for each in range(step + 1, step + 1 + CUE_LENGTH):
            if self._steps[each] >= END:
                return False
        return True

    @native
    def _enter_cue(self, pattern: i64) -> None:
        """Words often start alike, as paths do, so each takes the cue that the fewest have."""
        word, length, cue, best = self._first_step[pattern] + 1, 0, 0, -1
        while self._steps[word + length] < END:
            cue = _next_cue(cue, self._steps[word + length])
            length += 1
            if length >= CUE_LENGTH and (best < 0 or self._cue_load[cue] < self._cue_load[best]):
                best, self._cue_end[pattern] = cue, length
        self._cue_load[best] += 1
        self._chain(self._first_of_cue, best, pattern)

    @native
    def _compile(self, pattern: i64, at: i64, end: i64) -> None:
        self._first_step[pattern] = self._step_count
        while at < end:
            step = self._text[at]
            at += 1
            if step == BACKSLASH and at < end:
                step = self._text[at]
                at += 1
            elif step in (ASTERISK, QUESTION_MARK):
                step = STAR if step == ASTERISK else ANY
            elif step == OPEN_BRACKET and self._end_of_set(at, end) < end:
                step = self._add_set(at, self._end_of_set(at, end))
                at = self._end_of_set(at, end) + 1
            self._steps[self._step_count] = step
            self._step_count += 1
        self._steps[self._step_count] = END
        self._step_count += 1

    @native
    def _end_of_set(self, at: i64, end: i64) -> i64:
        at += 2 if at < end and self._text[at] in (EXCLAMATION_MARK, CARET) else 1  # the first may be "]"
        while at < end and self._text[at] != CLOSE_BRACKET:
            at += 1
        return at

    @native
    def _add_set(self, at: i64, end: i64) -> i64:
        base = 256 * self._set_count
        is_negated = self._text[at] in (EXCLAMATION_MARK, CARET)
        at += is_negated
        while at < end:
            last = at + 2 if at + 2 < end and self._text[at + 1] == HYPHEN else at
            for byte in range(self._text[at], self._text[last] + 1):
                self._sets[base + byte] = 1
            at = last + 1
        for byte in range(256):
            self._sets[base + byte] ^= is_negated
        self._set_count += 1
        return FIRST_SET + self._set_count - 1

    @native
    def _enter(self, pattern: i64) -> None:
        node, step = 0, self._first_step[pattern]
        while self._steps[step] < END:
            child = self._find_child(node, self._steps[step])
            if not child:
                child = self._node_count
                self._node_count += 1
                self._byte[child], self._sibling[child] = self._steps[step], self._child[node]
                self._child[node] = child
            node, step = child, step + 1
        self._chain(self._first_pattern, node, pattern)

    @inline
    def _find_child(self, node: i64, byte: i64) -> i64:
        child = self._child[node]
        while child and self._byte[child] != byte:
            child = self._sibling[child]
        return child

    @inline
    def _matches_from(self, data: Bytes, step: i64, at: i64, end: i64) -> bool:
        after_star = restart = -1  # only the latest star need ever take more
        while at < end:
            wanted = self._steps[step]
            if wanted == STAR:
                step += 1
                if self._steps[step] == END:
                    return True
                after_star, restart, tail = step, at, 0
                while self._steps[step + tail] not in (STAR, END):
                    tail += 1
                if self._steps[step + tail] == END:  # the last star takes all but the tail
                    after_star, at = -1, max(at, end - tail)
            elif wanted in (data[at], ANY) or self._is_in_set(wanted, data[at]):
                step, at = step + 1, at + 1
            elif after_star < 0:
                return False
            else:
                restart += 1
                step, at = after_star, restart
        while self._steps[step] == STAR:
            step += 1
        return self._steps[step] == END

    @inline
    def _is_in_set(self, step: i64, byte: i64) -> bool:
        return step >= FIRST_SET and self._sets[256 * (step - FIRST_SET) + byte] != 0

    @native
    def matches(self, pattern: i64, start: i64, length: i64) -> bool:
        if not self._is_plain[pattern]:
            return self._matches_from(self._data, self._first_step[pattern], start, start + length)
        is_as_long = self._names.length[pattern] == length
        return is_as_long and same_bytes(self._data, start, self._text, self._start[pattern], length)

    @native
    def first_match(self, start: i64, length: i64, lowest: i64) -> i64:
        """The first pattern, from number `lowest` on, that matches a name, or NO_MATCH."""
        return self._first_match(self._data, start, length, lowest)

    @native
    def first_match_in(self, data: Bytes, start: i64, length: i64, lowest: i64) -> i64:
        """The same for a name that lies elsewhere."""
        return self._first_match(data, start, length, lowest)

    @inline
    def _first_match(self, data: Bytes, start: i64, length: i64, lowest: i64) -> i64:
        best = len(self._first_step)
        if length <= self._longest_name:
            name = self._names.look_up(data, start, length)
            pattern = self._first_of_name[name] - 1 if name >= 0 else -1
            while 0 <= pattern < lowest:
                pattern = self._next_pattern[pattern] - 1
            best = pattern if pattern >= 0 else best
        best = self._search_trie(data, start, length, lowest, best)
        if len(self._first_of_cue):
            best = self._search_cues(data, start, start + length, lowest, best)
        return best if best < len(self._first_step) else NO_MATCH

    @inline
    def _search_trie(self, data: Bytes, start: i64, length: i64, lowest: i64, best: i64) -> i64:
        """This and the next return `best`, unless an earlier pattern matches."""
        node = depth = 0
        while True:
            pattern = self._first_pattern[node] - 1
            while 0 <= pattern < best:
                step = self._first_step[pattern] + depth
                if pattern >= lowest and self._matches_from(data, step, start + depth, start + length):
                    best = pattern
                pattern = self._next_pattern[pattern] - 1
            node = self._find_child(node, data[start + depth]) if depth < length else 0
            if not node:
                return best
            depth += 1

    @inline
    def _search_cues(self, data: Bytes, start: i64, end: i64, lowest: i64, best: i64) -> i64:
        cue = 0
        for at in range(start, end):
            cue = _next_cue(cue, data[at])
            pattern = self._first_of_cue[cue] - 1
            while 0 <= pattern < best:
                step, word = self._first_step[pattern] + 1, at + 1 - self._cue_end[pattern]
                if pattern >= lowest and word >= start and self._matches_from(data, step, word, end):
                    best = pattern
                pattern = self._next_pattern[pattern] - 1
        return best


def first_matches(patterns: list[bytes], names: list[bytes]) -> list[int]:
    """For each name, the number of the first pattern that matches it, or NO_MATCH."""
    globs: Globs = Globs(patterns, memoryview(b"".join(names)))
    found = []
    start: i64 = 0
    for name in names:
        found.append(globs.first_match(start, len(name), 0))
        start += len(name)
    return found


def all_matches(patterns: list[bytes], names: list[bytes]) -> list[list[int]]:
    """For each pattern, the numbers of the names that it matches."""
    globs: Globs = Globs(patterns, memoryview(b"".join(names)))
    found: list[list[int]] = [[] for _ in patterns]
    start: i64 = 0
    for number, name in enumerate(names):
        pattern: i64 = globs.first_match(start, len(name), 0)
        while pattern != NO_MATCH:
            found[pattern].append(number)
            pattern = globs.first_match(start, len(name), pattern + 1)
        start += len(name)
    return found
