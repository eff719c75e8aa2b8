"""The two kinds of table by which the loader finds a symbol's index from its name."""

from ligate.core.errors import BadInput


def _require(condition: bool) -> None:
    if not condition:
        raise BadInput(0, "truncated or damaged: a hash table is not valid")


def _words(table: memoryview) -> memoryview:
    _require(len(table) >= 16)
    return table[: len(table) & -4].cast("I")


def chain_lengths(table: memoryview) -> list[int]:
    """By bucket, of a System V table. Each bucket and each symbol holds the index of the next symbol."""
    words = _words(table)
    bucket_count, symbol_count = words[:2]
    _require(2 + bucket_count + symbol_count <= len(words))
    lengths, total = [], 0
    for symbol in words[2 : 2 + bucket_count]:
        before = total
        while symbol:
            _require(symbol < symbol_count and total < symbol_count)
            symbol, total = words[2 + bucket_count + symbol], total + 1
        lengths.append(total - before)
    return lengths


class GnuHash:
    """A bucket's symbols lie side by side, and the hash of the last is odd."""

    def __init__(self, table: memoryview, word_size: int) -> None:
        words = _words(table)
        bucket_count, self._first_hashed, filter_size = words[:3]
        start = 4 + filter_size * word_size // 4
        _require(start + bucket_count <= len(words))
        self._buckets, self._hashes = words[start : start + bucket_count], words[start + bucket_count :]

    def symbol_count(self) -> int:
        """0 if the table is empty, and so does not tell."""
        last = max(self._buckets, default=0)
        return last + self._length(last) if last else 0

    def chain_lengths(self) -> list[int]:
        lengths, total = [], 0
        for symbol in self._buckets:
            lengths.append(self._length(symbol) if symbol else 0)
            total += lengths[-1]
            _require(total <= len(self._hashes))
        return lengths

    def _length(self, symbol: int) -> int:
        _require(symbol >= self._first_hashed)
        chain = self._hashes[symbol - self._first_hashed :]
        length = next((index + 1 for index, word in enumerate(chain) if word & 1), 0)
        _require(length > 0)
        return length
