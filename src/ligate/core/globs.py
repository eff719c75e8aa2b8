"""Match names against shell patterns: `*`, `?`, `[a-z]`, `[!a-z]`, and `\\` to escape.

Patterns hang in a trie by their literal prefixes, so a name is tried only against those that start as
it does. A list of 50,000 plain names costs no more per name than a list of five.
"""

from ligate.core.buffers import new_bytes, new_ints
from ligate.core.native import Bytes, Ints, MutableBytes, i64, inline, native, table

NO_MATCH = -1

# A pattern is a list of steps: a byte, or one of these.
END, STAR, ANY, FIRST_SET = range(256, 260)

ASTERISK, QUESTION_MARK, BACKSLASH, OPEN_BRACKET, CLOSE_BRACKET = 0x2A, 0x3F, 0x5C, 0x5B, 0x5D
EXCLAMATION_MARK, CARET, HYPHEN = 0x21, 0x5E, 0x2D


def has_wildcards(pattern: bytes) -> bool:
    return b"*" in pattern or b"?" in pattern or b"[" in pattern


def escape(name: bytes) -> bytes:
    """A pattern that matches only `name`."""
    return name.replace(b"\\", b"\\\\").replace(b"*", b"\\*").replace(b"?", b"\\?").replace(b"[", b"\\[")


@table
class Globs:
    """Patterns, numbered from 0, for names that lie in `data`."""

    def __init__(self, patterns: list[bytes], data: Bytes) -> None:
        text = b"".join(patterns)
        self._data: Bytes = data
        self._text: Bytes = memoryview(text)
        self._steps: Ints = new_ints(len(text) + len(patterns))
        self._first_step: Ints = new_ints(len(patterns))
        self._sets: MutableBytes = new_bytes(256 * text.count(b"["))
        self._step_count: i64 = 0
        self._set_count: i64 = 0

        # The trie. Node 0 is the root, and also stands for "none".
        self._byte: MutableBytes = new_bytes(len(text) + 1)
        self._child: Ints = new_ints(len(text) + 1)
        self._sibling: Ints = new_ints(len(text) + 1)
        self._node_count: i64 = 1
        self._first_pattern: Ints = new_ints(len(text) + 1)  # by node: 1 + the first with that prefix
        self._next_pattern: Ints = new_ints(len(patterns))

        end: i64 = len(text)
        for pattern in range(len(patterns) - 1, -1, -1):
            start: i64 = end - len(patterns[pattern])
            self._compile(pattern, start, end)
            self._enter(pattern)
            end = start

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
        self._next_pattern[pattern] = self._first_pattern[node]
        self._first_pattern[node] = pattern + 1

    @inline
    def _find_child(self, node: i64, byte: i64) -> i64:
        child = self._child[node]
        while child and self._byte[child] != byte:
            child = self._sibling[child]
        return child

    @inline
    def _matches_from(self, step: i64, at: i64, end: i64) -> bool:
        after_star = restart = -1  # only the latest star need ever take more
        while at < end:
            wanted = self._steps[step]
            if wanted == STAR:
                step += 1
                if self._steps[step] == END:
                    return True
                after_star, restart = step, at
            elif wanted in (self._data[at], ANY) or self._is_in_set(wanted, self._data[at]):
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
        return self._matches_from(self._first_step[pattern], start, start + length)

    @native
    def first_match(self, start: i64, length: i64, lowest: i64) -> i64:
        """The first pattern, from number `lowest` on, that matches a name, or NO_MATCH."""
        best = len(self._first_step)
        node = depth = 0
        while True:
            pattern = self._first_pattern[node] - 1
            while 0 <= pattern < best:
                step = self._first_step[pattern] + depth
                if pattern >= lowest and self._matches_from(step, start + depth, start + length):
                    best = pattern
                pattern = self._next_pattern[pattern] - 1
            node = self._find_child(node, self._data[start + depth]) if depth < length else 0
            if not node:
                return best if best < len(self._first_step) else NO_MATCH
            depth += 1


def first_matches(patterns: list[bytes], names: list[bytes]) -> list[int]:
    """For each name, the number of the first pattern that matches it, or NO_MATCH."""
    globs: Globs = Globs(patterns, memoryview(b"".join(names)))
    found = []
    start: i64 = 0
    for name in names:
        found.append(globs.first_match(start, len(name), 0))
        start += len(name)
    return found
