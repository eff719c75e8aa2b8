"""The symbols of a compiler's intermediate code, which have no addresses yet, and GCC's table of them.

Unless it is asked for machine code too, GCC writes a *slim* ELF object, whose own symbol table holds only a
marker. The symbols are in one section for each unit that it holds, and their kinds in another beside it.
"""

from ligate.core.errors import BadInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.formats.elf.image import Elf

CODE, DATA, ZEROS = range(3)

SLIM_MARKER = b"__gnu_lto_slim"
GCC_SYMBOLS, GCC_KINDS = b".gnu.lto_.symtab", b".gnu.lto_.ext_symtab"
GCC_FIELDS_SIZE = 14  # after the two names: the definition, visibility, size and slot
GCC_WEAK, GCC_UNDEFINED, GCC_WEAK_UNDEFINED, GCC_COMMON = 1, 2, 3, 4
GCC_VISIBILITIES = ("default", "protected", "internal", "hidden")
GCC_CONTENTS = {b"\2\0": DATA, b"\2\1": ZEROS}  # a variable, and whether it goes in .bss


class Declared:
    kind = CODE
    visibility = "default"
    is_global = True
    is_undefined = is_weak = is_common = False
    is_private = False  # to the compiler, as a string's label is

    def __init__(self, name: bytes) -> None:
        self.name = name


def defined_names(symbols: list[Declared]) -> list[bytes]:
    """Those that an archive's index holds."""
    return [each.name for each in symbols if each.is_global and not (each.is_undefined or each.is_private)]


def gcc_symbols(elf: "Elf") -> list[Declared]:
    """Each name once, by its definition if a unit has one."""
    kinds = {each.name: each for each in elf.sections if each.name.startswith(GCC_KINDS)}
    found: dict[bytes, Declared] = {}
    for table in elf.sections:
        if table.name.startswith(GCC_SYMBOLS):
            beside = kinds.get(GCC_KINDS + table.name.removeprefix(GCC_SYMBOLS))
            pairs = bytes(elf.contents(beside)[1:]) if beside else b""  # after a version
            for row, symbol in enumerate(_read_gcc_table(bytes(elf.contents(table)))):
                symbol.kind = GCC_CONTENTS.get(pairs[2 * row : 2 * row + 2], CODE)
                old = found.get(symbol.name)
                if not old or (symbol.is_undefined, symbol.is_weak) < (old.is_undefined, old.is_weak):
                    found[symbol.name] = symbol
    return list(found.values())


def _read_gcc_table(table: bytes) -> list[Declared]:
    """Each entry has a name, the name of a COMDAT group, and some fields."""
    symbols, at = [], 0
    while at < len(table):
        name_end = table.find(0, at)
        fields = table.find(0, name_end + 1) + 1
        if name_end < 0 or not 0 < fields <= len(table) - GCC_FIELDS_SIZE:
            raise BadInput(0, "damaged: the symbol table of its intermediate code is cut short")
        symbol, definition = Declared(table[at:name_end]), table[fields]
        symbol.is_undefined = definition in (GCC_UNDEFINED, GCC_WEAK_UNDEFINED)
        symbol.is_weak = definition in (GCC_WEAK, GCC_WEAK_UNDEFINED)
        symbol.is_common = definition == GCC_COMMON
        symbol.visibility = GCC_VISIBILITIES[table[fields + 1] & 3]
        symbols.append(symbol)
        at = fields + GCC_FIELDS_SIZE
    return symbols
