"""A table of a million rows as a sequence, whose records are made only as they are asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, repeat
from operator import add, attrgetter
from typing import Any, TypeVar, overload

from ligate.tools.api.records import Section, Symbol, decoded
from ligate.tools.listing import Shapes, Strings

T = TypeVar("T")
CHUNK = 2048


class Rows(Sequence[T]):
    """`load(first, last)` gives the records of a range of rows."""

    def __init__(self, count: int, load: Callable[[int, int], Iterable[T]]) -> None:
        self._count, self._load = count, load

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        starts = range(0, self._count, CHUNK)
        return chain.from_iterable(self._load(first, min(first + CHUNK, self._count)) for first in starts)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        chosen = range(self._count)[index]
        if isinstance(chosen, int):
            return next(iter(self._load(chosen, chosen + 1)))
        if chosen and chosen.step == 1:
            return list(self._load(chosen.start, chosen.stop))
        return [self[row] for row in chosen]

    def __repr__(self) -> str:
        return f"<{self._count} rows>"


def symbol_rows(
    rows: memoryview,
    names: Strings,
    values: memoryview,
    sizes: memoryview,
    shapes: Shapes,
    models: list[Symbol],
) -> Rows[Symbol]:
    """Symbols with their own name, address and size, and the rest from the model of their shape."""
    address, size = (memoryview(each).cast("B").cast("L").__getitem__ for each in (values, sizes))
    shape, rests = memoryview(shapes.of_row).__getitem__, [model[3:] for model in models]
    make: Callable[[type[Symbol], Any], Symbol] = tuple.__new__

    def load(first: int, last: int) -> Iterable[Symbol]:
        """No step of this runs Python's bytecode once a symbol."""
        chosen = rows[first:last].tolist()
        texts = decoded(names.joined(rows[first:last])).split("\0")
        own = zip(texts, map(address, chosen), map(size, chosen), strict=True)
        return map(make, repeat(Symbol), map(add, own, map(rests.__getitem__, map(shape, chosen))))

    return Rows(len(rows), load)


def joined_rows(parts: Sequence[Rows[T]]) -> Rows[T]:
    starts = [0, *accumulate(map(len, parts))]

    def load(first: int, last: int) -> Iterable[T]:
        for index in range(bisect_right(starts, first) - 1, bisect_left(starts, last)):
            yield from parts[index][max(first - starts[index], 0) : last - starts[index]]

    return Rows(starts[-1], load)


def address_finder(sections: Iterable[Section]) -> Callable[[int], Section | None]:
    """A function that gives the loaded section at an address."""
    takes_room = (
        each for each in sections if each.size and not (each.is_thread_local and each.kind == "zeros")
    )
    loaded = sorted(
        (each for each in takes_room if each.kind not in ("debug", "other")), key=attrgetter("address")
    )
    starts = [each.address for each in loaded]

    def find(address: int) -> Section | None:
        index = bisect_right(starts, address) - 1
        return loaded[index] if index >= 0 and address < starts[index] + loaded[index].size else None

    return find
