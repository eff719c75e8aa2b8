"""The classes that `ligate.open` returns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Literal, TypeVar

from ligate.core.errors import LinkError
from ligate.tools.api.records import Library, Relocation, Section, Segment, Symbol, decoded
from ligate.tools.inputs import FAILURES, Input, cause_of

B = TypeVar("B", bound="Binary")
T = TypeVar("T")
FileKind = Literal["object", "executable", "library", "bundle", "archive", "other"]


class BadFile(LinkError):
    """A file is damaged, or is of a kind that Ligate does not read. The message names it and the cause."""


@contextmanager
def guarded(source: Input) -> Iterator[None]:
    try:
        yield
    except BadFile:
        raise
    except FAILURES as failure:
        raise BadFile(f"{source.label}: {cause_of(failure)}") from None


def lazy(read: Callable[[B], T]) -> "cached_property[T]":
    """A property that is read from the file at its first use."""

    @wraps(read)
    def guarded_read(self: B) -> T:
        with guarded(self._source):
            return read(self)

    return cached_property(guarded_read)


class Binary:
    """An object, executable or library, in ELF or Mach-O. What a file lacks is empty or None.

    Tables are read at their first use, so any of them can raise `BadFile`.
    """

    def __init__(self, source: Input, format: str, architecture: str, kind: FileKind) -> None:
        self._source = source
        self.path = source.path
        self.member = None if source.member is None else decoded(source.member)  # its name in an archive
        self.format, self.architecture, self.kind = format, architecture, kind
        self.architectures: tuple[str, ...] = (architecture,)  # all that a universal file has
        self.members: Sequence[Binary] = ()  # of an archive

    def __repr__(self) -> str:
        return f"<{self.format} {self.architecture} {self.kind} {self._source.label}>"

    @lazy
    def segments(self) -> Sequence[Segment]:
        """What the loader maps."""
        return ()

    @lazy
    def sections(self) -> Sequence[Section]:
        return ()

    @lazy
    def symbols(self) -> Sequence[Symbol]:
        """The symbol table, in its order. In a stripped ELF file, the dynamic one."""
        return ()

    @lazy
    def dynamic_symbols(self) -> Sequence[Symbol]:
        """ELF's dynamic symbol table."""
        return ()

    @lazy
    def imports(self) -> Sequence[Symbol]:
        """What it needs from other files."""
        return ()

    @lazy
    def exports(self) -> Sequence[Symbol]:
        """What other files can bind to: at load time, or in an object at link time."""
        return ()

    @lazy
    def relocations(self) -> Sequence[Relocation]:
        """An object's relocations, or those that the loader applies to a linked file."""
        return ()

    @lazy
    def libraries(self) -> Sequence[Library]:
        """The libraries that it loads, in order."""
        return ()

    @lazy
    def name(self) -> str | None:
        """A library's soname or install name."""
        return None

    @lazy
    def rpaths(self) -> Sequence[str]:
        """Where the loader is told to look for libraries, with `$ORIGIN` or `@loader_path` as written."""
        return ()

    @lazy
    def passes_on_rpaths(self) -> bool:
        """Whether `rpaths` also serve the libraries that it loads. Those of DT_RUNPATH do not."""
        return True

    @lazy
    def versions(self) -> Sequence[str]:
        """The ELF symbol versions that it defines."""
        return ()

    @lazy
    def interpreter(self) -> str | None:
        """The path of the loader that an executable asks for."""
        return None

    @lazy
    def entry(self) -> int | None:
        """The address at which an executable starts."""
        return None

    @lazy
    def initializers(self) -> Sequence[int]:
        """The addresses of the functions that run when a linked file is loaded, in order."""
        return ()

    @lazy
    def identifier(self) -> bytes | None:
        """Its build id or UUID."""
        return None

    def contents(self, section: Section) -> bytes:
        """The bytes of one of its `sections` as they are stored. Empty for one of zeros."""
        if section.kind == "zeros":
            return b""
        with guarded(self._source):
            data = self._source.data
        if section.size and section.offset + section.size > len(data):
            raise BadFile(f"{self._source.label}: truncated or damaged: a section lies outside the file")
        return bytes(data[section.offset : section.offset + section.size])


class Archive(Binary):
    """Its tables are those of its `members`, end to end. Members that are no objects are left out."""

    def __init__(self, source: Input, members: list[Binary]) -> None:
        format, architecture = (members[0].format, members[0].architecture) if members else ("", "")
        super().__init__(source, format, architecture, "archive")
        self.members = members

    @lazy
    def sections(self) -> Sequence[Section]:
        return [section for each in self.members for section in each.sections]

    @lazy
    def symbols(self) -> Sequence[Symbol]:
        return [symbol for each in self.members for symbol in each.symbols]

    @lazy
    def imports(self) -> Sequence[Symbol]:
        """Each name that a member needs and none defines, once. A strong need beats a weak one."""
        defined = {symbol.name for symbol in self.exports}
        found: dict[str, Symbol] = {}
        for symbol in (symbol for each in self.members for symbol in each.imports):
            if symbol.name not in defined and found.setdefault(symbol.name, symbol).binding == "weak":
                found[symbol.name] = symbol
        return list(found.values())

    @lazy
    def exports(self) -> Sequence[Symbol]:
        return [symbol for each in self.members for symbol in each.exports]

    @lazy
    def relocations(self) -> Sequence[Relocation]:
        return [relocation for each in self.members for relocation in each.relocations]

    def contents(self, section: Section) -> bytes:
        for member in self.members:
            if any(each is section for each in member.sections):
                return member.contents(section)
        raise ValueError(f"{section.name} is not a section of this archive")
