"""A Mach-O symbol table as the tools see it: columns, shapes, and the facts of a shape's sample."""

from ligate.core.buffers import read_string
from ligate.formats.macho import abi
from ligate.tools.listing import Shapes, row_range
from ligate.tools.tables import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.core.threads import Pool
    from ligate.formats.macho.image import MachO, Section

NARROW_NLIST_SIZE = 12
VARIANTS = (b"_debug", b"_profile")


class Entry:
    """One symbol's fields. The tests of `kind` hold for debugging entries too, as they do in LLVM."""

    def __init__(self, symbols: "MachOSymbols", row: int) -> None:
        self.row = row
        self.type, self.index, self.desc = symbols.columns.macho_fields(symbols.entries, symbols.stride, row)
        self.value = symbols.columns.value[row] % 2**64
        self.kind = self.type & abi.N_TYPE
        self.is_debugging = bool(self.type & abi.N_STAB)
        self.is_external = bool(self.type & abi.N_EXT)
        self.is_private = bool(self.type & abi.N_PEXT)
        self.is_weak = bool(self.desc & (abi.N_WEAK_REF | abi.N_WEAK_DEF))
        is_unplaced = self.is_external and self.kind == abi.N_UNDF
        self.is_common, self.is_undefined = is_unplaced and self.value != 0, is_unplaced and not self.value
        self.alignment = self.desc >> 8 & 0xF  # of a common symbol, as a power of two
        sections = symbols.image.sections
        self.section = sections[self.index - 1] if 0 < self.index <= len(sections) else None
        is_import = (self.kind == abi.N_UNDF and not self.value) or self.kind == abi.N_PBUD
        self.ordinal = self.desc >> 8 if is_import and symbols.image.flags & abi.MH_TWOLEVEL else 0


class MachOSymbols:
    def __init__(self, image: "MachO", pool: "Pool") -> None:
        self.image = image
        self.entries, self.strings = image.symbol_table()
        self.stride = abi.NLIST_SIZE if image.wide else NARROW_NLIST_SIZE
        self.columns = columns = Symbols(self.strings, len(self.entries) // self.stride, False)
        pool.over_rows(lambda *part: columns.read_macho(self.entries, self.stride, *part), columns.count)
        self.shapes = Shapes(columns.key)
        self.samples = [Entry(self, row) for row in self.shapes.samples]
        self.rows = row_range(0, columns.count)

    def alias_target(self, entry: Entry) -> bytes | None:
        """The name for which an N_INDR symbol stands. None if that is damaged."""
        is_whole = entry.value < len(self.strings)
        return read_string(self.strings, entry.value, len(self.strings)) if is_whole else None


def short_name(install_name: bytes) -> bytes:
    """`libSystem` for `/usr/lib/libSystem.B.dylib`, and a framework's own name, as LLVM guesses them."""
    *folders, leaf = install_name.split(b"/")
    bundle = _without_variant(leaf) + b".framework"
    if folders[-1:] == [bundle] or folders[-3:-1] == [bundle, b"Versions"]:
        return _without_variant(leaf)
    if leaf.endswith(b".dylib"):
        stem = _without_variant(_without_letter(leaf.removesuffix(b".dylib")))
        return _without_letter(stem) or install_name
    return _without_letter(leaf.removesuffix(b".qtx")) if leaf.endswith(b".qtx") else install_name


def short_names(image: "MachO") -> list[bytes]:
    return [short_name(each.name) for each in image.dependents()]


def _without_variant(name: bytes) -> bytes:
    return next((name.removesuffix(each) for each in VARIANTS if name[1:].endswith(each)), name)


def _without_letter(name: bytes) -> bytes:
    """A version of one character."""
    return name[:-2] if len(name) >= 3 and name[-2:-1] == b"." else name


def is_debugging(section: "Section") -> bool:
    names = (b"__gdb_index", b"__swift_ast")
    return section.name.startswith((b"__debug", b"__zdebug", b"__apple")) or section.name in names


def protection_text(bits: int, absent: str = "-") -> str:
    return "".join(letter if bits >> bit & 1 else absent for bit, letter in enumerate("rwx"))
