"""Strip one Mach-O file."""

from ligate.core.buffers import ints_of
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO, Section
from ligate.tools.replacing import Pieces
from ligate.tools.strip import macho_symbols as kinds
from ligate.tools.strip.macho_layout import Layout
from ligate.tools.strip.macho_symbols import MachOSelection
from ligate.tools.strip.options import ALL, Settings, patterns_of
from ligate.tools.strip.selection import GONE, UNWANTED, WANTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.threads import Pool

MH_KEXT_BUNDLE = 11
STRIPPABLE = (abi.MH_OBJECT, abi.MH_EXECUTE, abi.MH_DYLIB, abi.MH_DYLINKER, abi.MH_BUNDLE, MH_KEXT_BUNDLE)
ANONYMOUS = b"l"  # a name that starts so cuts a section, and does not reach a linker's output


def strip_macho(
    data: memoryview, settings: Settings, file_name: bytes, pool: "Pool", warn: "Callable[[str], None]"
) -> Pieces | None:
    """None if there is nothing to remove."""
    image = MachO(data)
    image.require(image.wide, "32-bit Mach-O files cannot be stripped")
    image.require(image.type in STRIPPABLE, "not an object, a program or a library")
    image.require(not settings.keeps_only_debug, "--only-keep-debug is for ELF; use dsymutil")
    image.require(
        not (settings.removed_sections or settings.kept_sections), "sections can be named in ELF only"
    )
    stripper = _Stripper(image, settings)
    if not stripper.choose():
        return None
    stripper.rewrite_tables()
    if image.type == abi.MH_OBJECT:
        return stripper.pack_object()
    if "signature" not in stripper.layout.tables:
        return stripper.layout.pack_linked(lambda _: 0)
    from ligate.tools.strip.signing import Signer

    signer = Signer(image, file_name)
    pieces = stripper.layout.pack_linked(signer.size_at)
    if signer.loses and settings.warns_of_signatures:
        warn(f"its signature is now ad hoc, without the former {signer.loses}; sign it again")
    return [*pieces, signer.sign(pieces, pool)]


def _kept_kinds(image: MachO, settings: Settings) -> int:
    """dyld finds exports in the trie, which stays whole. Only a program loses their entries in the table."""
    has_trie = image.find(
        abi.LC_DYLD_EXPORTS_TRIE, abi.LC_DYLD_INFO, abi.LC_DYLD_INFO_ONLY, abi.LC_DYLD_CHAINED_FIXUPS
    )
    kept = 0 if image.type == abi.MH_EXECUTE and settings.level == ALL and has_trie else kinds.EXPORTS
    if not settings.removes_locals:
        kept |= kinds.LOCALS | (0 if settings.discards_labels else kinds.LABELS)
    return kept | (0 if settings.removes_debug else kinds.STABS)


class _Stripper:
    def __init__(self, image: MachO, settings: Settings) -> None:
        self.image, self.settings = image, settings
        self.layout = Layout(image)
        self.is_object = image.type == abi.MH_OBJECT
        self.sections = [each for each in image.sections if not self._removes(each)]
        numbers = {id(each): number for number, each in enumerate(self.sections, 1)}
        new_section = ints_of([0] + [numbers.get(id(each), GONE) for each in image.sections])
        entries, names = image.symbol_table()
        if self.is_object:
            names = memoryview(b"\0".join([names, ANONYMOUS, b""]))
        anonymous = len(names) - len(ANONYMOUS) - 1 if self.is_object else 0
        self.symbols = MachOSelection(entries, names, new_section, anonymous)

    def _removes(self, section: Section) -> bool:
        """A call graph profile is a hint about order that holds symbols' indices."""
        is_profile = (section.segment_name, section.name) == (b"__LLVM", b"__cg_profile")
        is_debug = section.segment_name == b"__DWARF" and self.settings.removes_debug
        return self.is_object and (is_debug or is_profile)

    def _relocations(self, section: Section) -> memoryview:
        return self.image.part(section.relocations, section.relocation_count * abi.RELOCATION_SIZE, "a table")

    def _table(self, name: str) -> memoryview:
        return memoryview(self.layout.tables[name].contents if name in self.layout.tables else b"")

    def choose(self) -> bool:
        """Decide what stays, and tell whether anything goes."""
        image, symbols, settings = self.image, self.symbols, self.settings
        for each in self.sections:
            image.require(self.is_object or not each.relocation_count, "its sections have relocations")
            symbols.mark_relocated(self._relocations(each))
        symbols.mark_relocated(self._table("external"))
        symbols.mark_indirect(self._table("indirect"))
        for names, mark in ((settings.kept_symbols, WANTED), (settings.removed_symbols, UNWANTED)):
            if names:
                symbols.mark_named(*patterns_of(names, settings.has_wildcards), mark)
        if (conflict := symbols.choose(_kept_kinds(image, settings))) != GONE:
            symbols.refuse(conflict, "a relocation or an indirect symbol refers to it")
        is_same = symbols.kept_count == symbols.count and len(self.sections) == len(image.sections)
        return not is_same or symbols.renamed_count > 0

    def rewrite_tables(self) -> None:
        symbols, tables = self.symbols, self.layout.tables
        if "symbols" in tables:
            entries, strings = symbols.tables()
            tables["symbols"].replace(entries)
            tables["strings"].replace(strings)
        if command := self.image.find(abi.LC_DYSYMTAB):
            tables["indirect"].replace(symbols.renumbered_indirect(self._table("indirect")))
            tables["external"].replace(self._renumbered(self._table("external")))
            ranges = self.image.fields(command, "6I")  # of the local, the defined and the undefined symbols
            for word in (0, 2, 4):
                first, end = (
                    symbols.kept_before(ranges[word]),
                    symbols.kept_before(sum(ranges[word : word + 2])),
                )
                self.layout.set_words(command, word, first, end - first)

    def _renumbered(self, relocations: memoryview) -> memoryview:
        return self.symbols.renumbered(relocations, self.image.cpu_type == abi.CPU_TYPE_ARM64)

    def pack_object(self) -> Pieces:
        image = self.image
        is_plain = len(image.segments) == 1 and "signature" not in self.layout.tables
        image.require(is_plain, "an object must have one segment and no signature")
        sections = [(each, self._renumbered(self._relocations(each))) for each in self.sections]
        return self.layout.pack_object(image.segments[0], sections)
