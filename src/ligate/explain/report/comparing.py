"""The difference between two links as plain data. Every list starts with the largest change."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from ligate.core.errors import printable
from ligate.explain.record import codes
from ligate.explain.record.reading import Record
from ligate.explain.report.causes import COMPRESSION, Cause, Causes, resized
from ligate.explain.report.matching import OwnerKey, Side, match
from ligate.explain.report.summary import Entry, sections_of

Key = TypeVar("Key", bound=Hashable)


class Change(NamedTuple):
    """A symbol, or an unnamed piece. It is described as the new link has it, if that does."""

    old: int
    new: int
    side: Side
    piece: int
    owner: int
    cause: Cause

    @property
    def is_named(self) -> bool:
        return self.side.sizes.symbol[self.piece] >= 0

    @property
    def direction(self) -> tuple[OwnerKey, bool]:
        return self.side.owner_keys[self.owner], self.new > self.old


def compare(old_record: Record, new_record: Record, limit: int) -> Entry:
    """The changes of the causes add up to those of the contents, as do those of libraries and of objects."""
    old, new = match(old_record, new_record)
    changes = _share_causes(sorted(_changes(old, new), key=lambda each: -abs(each.new - each.old)))
    causes = _causes(changes)
    numbers = {cause: number for number, cause in enumerate(list(causes)[:limit])}
    names = {key: side.sizes.owner_name(at) for side in (old, new) for at, key in enumerate(side.owner_keys)}
    objects = _differences(old, new, lambda side: _owners(side, lambda key: key))
    return {
        "old": old_record.facts,
        "new": new_record.facts,
        "file_size": _change(old.sizes.file_size, new.sizes.file_size),
        "contents": dict(
            zip(codes.CONTENTS, map(_change, old.sizes.totals(), new.sizes.totals()), strict=True)
        ),
        "counts": {"causes": len(causes), "objects": len(objects), "symbols": len(changes)},
        "causes": [
            {**each._asdict(), "change": causes[each][0], "symbols": causes[each][1]} for each in numbers
        ],
        "sections": _named(_differences(old, new, _sections))[:limit],
        "libraries": _named(_differences(old, new, lambda side: _owners(side, lambda key: key[0])))[:limit],
        "objects": [{"name": names[key], "library": key[0], **change} for key, change in objects[:limit]],
        "symbols": [_symbol(each) | {"cause": numbers.get(each.cause)} for each in changes[:limit]],
    }


def _changes(old: Side, new: Side) -> Iterable[Change]:
    arrivals, departures = Causes(new, old, is_new=True), Causes(old, new, is_new=False)
    for key, (size, piece, owner) in new.items.items():
        if size < 0 and (before := old.items.get(key, (0,))[0]) != size:
            yield Change(before, size, new, piece, owner, COMPRESSION)
        elif key not in old.items:
            yield Change(0, size, new, piece, owner, arrivals.of(key, piece, owner))
        elif (before := old.items[key][0]) != size:
            yield Change(before, size, new, piece, owner, resized(new, owner))
    for key, (size, piece, owner) in old.items.items():
        if key not in new.items:
            yield Change(
                size, 0, old, piece, owner, COMPRESSION if size < 0 else departures.of(key, piece, owner)
            )


def _share_causes(changes: list[Change]) -> list[Change]:
    """Unnamed bytes, such as strings, go with the symbol of their file that changed most in the same way."""
    causes = {
        each.direction: each.cause
        for each in reversed(changes)
        if each.is_named and each.cause.kind != "linker"
    }
    return [
        each if each.is_named else each._replace(cause=causes.get(each.direction, each.cause))
        for each in changes
    ]


def _causes(changes: list[Change]) -> dict[Cause, tuple[int, int]]:
    """The bytes and the number of symbols of each."""
    sums: dict[Cause, tuple[int, int]] = {}
    for each in changes:
        size, count = sums.get(each.cause, (0, 0))
        sums[each.cause] = size + each.new - each.old, count + each.is_named
    return dict(sorted(sums.items(), key=lambda each: -abs(each[1][0])))


def _symbol(change: Change) -> Entry:
    sizes, record = change.side.sizes, change.side.record
    symbol = sizes.symbol[change.piece]
    return {
        "name": printable(record.symbols.name[symbol]) if symbol >= 0 else None,
        "demangled": record.symbol_name(symbol) if symbol >= 0 else None,
        "section": sizes.places[sizes.place[change.piece]].name,
        "object": sizes.owner_name(change.owner),
        "library": change.side.owner_keys[change.owner][0],
        **_change(change.old, change.new),
    }


def _change(old: int, new: int) -> Entry:
    return {"old": old, "new": new, "change": new - old}


def _sections(side: Side) -> Iterable[tuple[str, int]]:
    return ((each["name"], each["size"]) for each in sections_of(side.record))


def _owners(side: Side, group: Callable[[OwnerKey], Key]) -> Iterable[tuple[Key, int]]:
    return ((group(key), side.sizes.of(owner)) for owner, key in enumerate(side.owner_keys))


def _differences(
    old: Side, new: Side, sizes_of: Callable[[Side], Iterable[tuple[Key, int]]]
) -> list[tuple[Key, Entry]]:
    before, after = Counter[Key](), Counter[Key]()
    for sums, side in (before, old), (after, new):
        for key, size in sizes_of(side):
            sums[key] += size
    keys = [key for key in {**after, **before} if before[key] != after[key]]
    keys.sort(key=lambda key: -abs(after[key] - before[key]))
    return [(key, _change(before[key], after[key])) for key in keys]


def _named(differences: list[tuple[str, Entry]]) -> list[Entry]:
    return [{"name": name, **change} for name, change in differences]
