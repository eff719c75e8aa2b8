"""The records of the API, which are alike for both formats.

Names are `str`. Bytes that are not UTF-8 are kept as lone surrogates, as `os.fsdecode` keeps them.
"""

from typing import Literal, NamedTuple

from ligate.core.demangling import macho_spelling

SectionKind = Literal["code", "data", "constant", "zeros", "debug", "other"]
SymbolKind = Literal["function", "object", "tls", "resolver", "section", "file", "debug", "unknown"]
Binding = Literal["local", "global", "weak", "unique"]
Visibility = Literal["default", "protected", "hidden", "internal"]
Place = Literal["section", "absolute", "common", "alias", "undefined"]
RelocationKind = Literal["static", "rebase", "bind", "lazy_bind", "weak_bind", "copy", "resolver"]


class Segment(NamedTuple):
    """A range that the loader maps."""

    name: str  # empty in ELF
    address: int
    size: int
    offset: int
    file_size: int
    protection: str  # as in "r-x"


class Section(NamedTuple):
    name: str
    segment: str  # empty in ELF
    number: int  # as symbols give it. Both formats count from 1
    address: int
    size: int
    offset: int
    alignment: int  # in bytes
    kind: SectionKind
    is_thread_local: bool


class Symbol(NamedTuple):
    """An entry of a symbol table, an import or an export."""

    name: str  # as stored, with Mach-O's leading underscore
    address: int
    size: int
    kind: SymbolKind
    binding: Binding
    visibility: Visibility = "default"
    place: Place = "undefined"
    section: Section | None = None
    version: str | None = None
    is_default_version: bool = False  # NAME@@VERSION
    library: str | None = None  # where the file says that an import or a re-export is to be found
    alias_of: str | None = None  # the name that an alias or a re-export stands for

    @property
    def is_defined(self) -> bool:
        return self.place != "undefined"

    @property
    def demangled(self) -> str:
        """The name as C++, Rust or Swift spells it, or else `name`."""
        base, at, version = stored(self.name).partition(b"@")
        return decoded(macho_spelling(base) + at + version)


class Relocation(NamedTuple):
    """A place that the linker or the loader must adjust."""

    address: int  # in an object, the offset in its section
    addend: int | None  # None if the place itself holds it. For a rebase, the address that it points to
    symbol: Symbol | None
    type: str  # as its format names it
    kind: RelocationKind
    section: Section | None


class Library(NamedTuple):
    """A library that a file loads."""

    name: str  # its soname or install name
    is_weak: bool = False
    is_reexported: bool = False
    is_upward: bool = False
    versions: tuple[str, ...] = ()  # the ELF symbol versions that it must define
    current_version: str | None = None
    compatibility_version: str | None = None


def decoded(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def stored(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def as_json(record: Segment | Section | Symbol | Relocation | Library) -> dict[str, object]:
    """Its fields, with a section or a symbol given by name."""
    fields: dict[str, object] = record._asdict()
    if isinstance(record, Symbol | Relocation) and (section := record.section):
        fields["section"] = f"{section.segment},{section.name}" if section.segment else section.name
    if isinstance(record, Relocation) and (symbol := record.symbol):
        fields |= {"symbol": symbol.name, "version": symbol.version, "library": symbol.library}
    return fields
