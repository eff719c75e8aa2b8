"""What a link takes from a shared library, so that one which was built again need not cost a full link."""

from ligate.core.buffers import column_of
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.keys import key_of_text
from ligate.core.incremental.sheets import Book, Sheet
from ligate.core.native import Column, i64, mix, table
from ligate.elf import symbols as sym
from ligate.elf.files import Files
from ligate.elf.incremental.roster import CATEGORY, IS_COPIED, Roster
from ligate.elf.libraries import Library
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi
from ligate.formats.elf.shared import is_read_only, symbol_alignment

SPARE_DETAILS = 1 << 17
SALT = 0x2545F4914F6CDD1D


def interface_of(library: Library) -> tuple[bytes, list[bytes], list[bytes]]:
    return library.soname, library.dependencies, sorted(library.versions.values())


@table
class Details:
    """For each symbol that a library defines, a digest of all that a link reads of it."""

    def __init__(self, book: Book, rows: int) -> None:
        self._sheet: Sheet = Sheet(book, "details", rows, SPARE_DETAILS)
        self._detail: Column = self._sheet.column("detail", "l")

    def describe(self, roster: Roster, number: i64, symbols: Symbols, library: Library) -> None:
        files: Files = symbols.files
        file: i64 = library.file
        names = [library.versions.get(index, b"") for index in range(max(library.versions, default=0) + 1)]
        versions: Column = column_of([key_of_text(name) for name in names])
        place: i64 = self._sheet.take(files.first_symbol[file + 1] - files.first_global[file])
        roster.first_detail[number] = place
        for row in range(files.first_global[file], files.first_symbol[file + 1]):
            if symbols.section[row] != sym.UNDEFINED:
                entry, version = symbols.entry(row), symbols.version[row]
                detail: i64 = files.elf.st_info(entry) | files.elf.st_other(entry) << 8
                if symbols.flags[row] & sym.TYPE not in (abi.STT_FUNC, abi.STT_GNU_IFUNC):
                    detail ^= mix(files.elf.st_size(entry), SALT)
                detail ^= versions[version] if version < len(versions) else 0
                self._detail[place] = mix(detail ^ (symbols.flags[row] & sym.OLD_VERSION), SALT) | 1
            place += 1

    def _by_name(self, roster: Roster, number: i64) -> dict[int, tuple[int, int]]:
        """A name can have several versions."""
        found: dict[int, tuple[int, int]] = {}
        for row in range(roster.first_row[number], roster.last_row[number]):
            says, detail = found.get(roster.name[row], (0, 0))
            detail ^= self._detail[roster.first_detail[number] + row - roster.first_row[number]]
            found[roster.name[row]] = says | roster.says[row] | roster.claim[row] << 8, detail
        return found

    def compare(self, roster: Roster, old: i64, new: i64) -> tuple[list[int], list[int]]:
        """The names that two editions of a library treat differently, and those defined differently."""
        before, after = self._by_name(roster, old), self._by_name(roster, new)
        differing = [name for name in before | after if before.get(name) != after.get(name)]
        return differing, [
            name for name in differing if before.get(name, (0, 0))[1] != after.get(name, (0, 0))[1]
        ]


def check_copies(roster: Roster, old: i64, new: i64, symbols: Symbols, file: i64, constants: range) -> None:
    """The copies of the library's variables must still suit them. Read-only ones lie in `constants`."""
    files: Files = symbols.files
    copies: dict[int, int] = {}  # by the address in the library: that of the copy, or 0
    for row in range(files.first_global[file], files.first_symbol[file + 1]):
        name = roster.name[roster.first_row[new] + row - files.first_global[file]]
        if symbols.section[row] != sym.SHARED or symbols.flags[row] & sym.TYPE != abi.STT_OBJECT:
            continue
        is_copied = roster.category[name] & ~CATEGORY == IS_COPIED and roster.winner[name] == old + 1
        address = roster.address[name] if is_copied else 0
        suits = (
            copies.setdefault(symbols.value[row], address) == address or symbols.flags[row] & sym.OLD_VERSION
        )
        if is_copied:
            suits = suits and address % symbol_alignment(files, file, symbols.entry(row)) == 0
            suits = suits and is_read_only(files, file, symbols.value[row]) == (address in constants)
        if not suits:
            raise Unpatchable(f"{files.describe(file)} has changed a variable that the program copies")
