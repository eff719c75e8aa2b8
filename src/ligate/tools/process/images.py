"""The images of a process, the names that each looks up, and the definitions that it gets."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from operator import attrgetter, rshift
from typing import NamedTuple

from ligate.core.errors import printable
from ligate.tools.api import Binary, Section, Symbol
from ligate.tools.api.records import RelocationKind
from ligate.tools.api.rows import address_finder

NOT_AT_HAND = "not at hand"  # why a library of macOS was not read, when no SDK was given


class Place(NamedTuple):
    image: "Image"
    address: int

    @property
    def section_kind(self) -> str:
        section = self.image.find_section(self.address)
        return section.kind if section else ""


class Definition(NamedTuple):
    image: "Image"
    symbol: Symbol

    @property
    def place(self) -> Place:
        return Place(self.image, self.symbol.address)


class Lookup:
    """A name that the loader must find for an image, for `count` of its fixups."""

    __slots__ = ("count", "found", "is_decided", "is_open", "kind", "symbol")

    def __init__(self, symbol: Symbol, kind: RelocationKind, count: int) -> None:
        self.symbol, self.kind, self.count = symbol, kind, count
        self.found: Definition | None = None
        self.is_open = True  # any image may answer, unlike in a two-level namespace
        self.is_decided = True  # false if a library that might answer could not be read


class Need(NamedTuple):
    """A library that an image asks for. If `image` is None, `failure` says why."""

    name: str
    image: "Image | None"
    failure: str = ""
    is_optional: bool = False  # weak, or a part of the system that is not at hand
    is_reexported: bool = False
    missing_versions: tuple[str, ...] = ()


class Image:
    """A program or a library. One that is known only by an SDK's stub has no `binary`."""

    binary: Binary | None = None
    page_bits = 12
    prefix = ""  # of every name from C
    has_sizes = False  # of its symbols

    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name or os.path.basename(path)
        self.label = printable(os.path.basename(self.name))
        self.needs: list[Need] = []
        self.lookups: list[Lookup] = []
        self.fixups: Counter[RelocationKind] = Counter()
        self.dirty_pages: set[int] = set()
        self.is_preloaded = False
        self.is_plugin = False  # loaded only by dlopen, with RTLD_LOCAL

    @cached_property
    def exports(self) -> dict[str, Symbol]:
        """Of a name's several versions, the default one."""
        return by_name(self.binary.exports) if self.binary else {}

    @cached_property
    def copies(self) -> dict[int, Lookup]:
        """The lookup of each variable that the loader copies into this image, by its new address."""
        return {each.symbol.address: each for each in self.lookups if each.kind == "copy"}

    @cached_property
    def find_section(self) -> Callable[[int], Section | None]:
        return address_finder(self.binary.sections if self.binary else ())

    def note_writes(self, addresses: memoryview) -> None:
        self.dirty_pages.update(map(rshift, addresses, repeat(self.page_bits)))

    def with_dependents(self) -> "list[Image]":
        """Itself and all that it needs, breadth first."""
        found = [self]
        for image in found:
            found += dict.fromkeys(
                each.image for each in image.needs if each.image and each.image not in found
            )
        return found

    def expects(self, lookup: Lookup) -> Definition | None:
        """What the lookup would find in a process of nothing but this image and its dependents."""
        return lookup.found

    def initializers(self) -> Sequence[Place]:
        return ()

    def finalizers(self) -> Sequence[Place]:
        """Those that the loader calls. Initializers register others."""
        return ()

    def initializer_count(self) -> int:
        return 0

    def table_bytes(self, exports: list[Symbol]) -> int:
        """What some of its exports take of the loader's tables."""
        return 0

    def classes(self) -> Iterable[str]:
        """Objective-C's."""
        return ()

    def implements(self, name: str) -> bool:
        """Whether a stub has an Objective-C class. It has too many to list."""
        return False

    def slot(self, address: int) -> tuple[Lookup, int] | None:
        """The lookup and the addend that fill a pointer."""
        return None

    def pointer(self, address: int) -> int | None:
        """Where a pointer into the image itself points."""
        return None

    def is_mutable(self, address: int) -> bool:
        """Whether the program can write there once it runs."""
        return False

    def read(self, address: int, size: int) -> bytes:
        """At most `size` bytes of the file, as it is mapped."""
        return bytes(self.view(address)[:size])

    def view(self, address: int) -> memoryview:
        """What the file holds from an address to the end of its segment."""
        if self.binary:
            for each in self.binary.segments:
                if 0 <= address - each.address < each.file_size:
                    start = each.offset + address - each.address
                    return self.data[start : each.offset + each.file_size]
        return memoryview(b"")

    @property
    def data(self) -> memoryview:
        return memoryview(b"")


class Process:
    """`images` are in the order in which a name is sought."""

    def __init__(self, format: str, images: list[Image]) -> None:
        self.format, self.images, self.main = format, images, images[0]
        self.needs_host = not self.main.binary or self.main.binary.kind != "executable"
        labels = Counter(each.label for each in images)
        for each in images:
            each.label = printable(each.path) if labels[each.label] > 1 else each.label


def by_name(symbols: Iterable[Symbol]) -> dict[str, Symbol]:
    listed = list(symbols)
    return dict(zip(map(attrgetter("name"), listed), listed, strict=True))
