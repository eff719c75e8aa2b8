"""An archive's ELF objects, listed as one table.

A small object has about as many shapes as symbols, so listing members in turn is all plain Python. Together
they share a few hundred shapes, and take one sort and one run of the demangler.
"""

from ligate.core.buffers import column_of
from ligate.core.columns import running_totals
from ligate.core.pages import Page
from ligate.formats.elf import abi
from ligate.formats.elf.image import NOTHING, Elf
from ligate.formats.elf.shared import open_alone
from ligate.formats.elf.tables import SymbolTable
from ligate.tools.elf_symbols import ElfSymbols, Entry, SymbolSource, function_mask
from ligate.tools.inputs import ELF, FAILURES
from ligate.tools.listing import Shapes, row_range
from ligate.tools.nm import headings
from ligate.tools.nm.elf import Rules
from ligate.tools.nm.options import SYSV, Settings
from ligate.tools.ordering import by_group
from ligate.tools.running import ROWS_PER_PAGE
from ligate.tools.tables import Symbols, section_classes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.inputs import Input
    from ligate.tools.running import Run


class MemberSymbols(ElfSymbols):
    """`elf` is the first member. Rows leave out the null symbols, and names lie in the archive."""

    def __init__(self, data: memoryview, members: "list[Input]") -> None:
        self.elf = Elf(members[0].data)
        files = open_alone(data, self.elf.wide, [(each.offset, len(each.data)) for each in members])
        self.starts = running_totals(column_of([max(count - 1, 0) for count in files.symbol_count]))
        self.columns = Symbols(data, self.starts[-1], True)
        self.rows = row_range(0, self.starts[-1])
        firsts = running_totals(files.header_count)
        alike, bases = section_classes(files, firsts)
        mask, entry_size = function_mask(self.elf), self.elf.records.symbol_size
        tables = []
        places = zip(
            files.symbols, files.symbol_count, files.symbol_names, files.symbol_names_end, strict=True
        )
        for file, (at, count, names, end) in enumerate(places):
            entries, own = data[at : at + count * entry_size], slice(firsts[file], firsts[file + 1])
            tables.append(SymbolTable(entries, self.elf.wide, data[names:end], NOTHING, NOTHING))
            self.columns.read_elf(
                tables[-1], alike[own], bases[own], mask, 1, count, self.starts[file] - 1, names
            )
        self.shapes = Shapes(self.columns.key)
        self.samples = []
        file, source = -1, None
        for row in self.shapes.samples:
            while row >= self.starts[file + 1]:
                file, source = file + 1, None
            source = source or SymbolSource(Elf(members[file].data), tables[file])
            self.samples.append(Entry(source, row - self.starts[file] + 1))


def list_together(run: "Run", archive: "Input", members: "list[Input]", settings: Settings) -> bool:
    """False, with nothing written, if they must be listed in turn. That also tells which is damaged."""
    names_sections = settings.format == SYSV or settings.debugging
    if names_sections or settings.dynamic or not _are_alike(members):
        return False
    try:
        symbols = MemberSymbols(archive.data, members)
    except FAILURES:
        return False
    rules = Rules(symbols, settings, run.pool)
    if rules.is_slim():
        return False
    rows, cuts = by_group(rules.rows(), symbols.starts)
    listing, page = rules.listing(rows), Page()
    for file, member in enumerate(members):
        run.write(headings.gnu_heading(member, settings, symbols.elf.wide))
        if symbols.starts[file] == symbols.starts[file + 1] and not settings.quiet:
            run.note(f"{member.label}: no symbols")
        if settings.print_file:
            listing.prefix = memoryview(headings.gnu_prefix(member, settings))
        for first in range(cuts[file], cuts[file + 1], ROWS_PER_PAGE):
            listing.put(page, first, min(first + ROWS_PER_PAGE, cuts[file + 1]))
            run.write(page.take())
    return True


def _are_alike(members: "list[Input]") -> bool:
    """Whether they lie in the archive, and are whole enough objects of one class for one machine."""
    if not all(each.offset and len(each.data) >= 64 for each in members) or members[0].kind != ELF:
        return False
    heads = {(bytes(each.data[:6]), bytes(each.data[16:20])) for each in members}
    return len(heads) == 1 and int.from_bytes(members[0].data[16:18], "little") == abi.ET_REL
