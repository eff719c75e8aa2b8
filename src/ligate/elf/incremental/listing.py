"""Bring `.symtab` up to date, with few writes.

Local symbols precede global ones, and follow the symbol that names their source file. So a local entry that
is given up becomes a file without a name, until a run of such entries is long enough for a patch's locals.
When none is, the first global entries make way. Those can stand in any order.
"""

from ligate.core.buffers import new_bytes
from ligate.core.incremental import Unpatchable
from ligate.core.native import Ints, MutableBytes, copy, i64, inline, table
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.incremental.binding import CHANGED, IS_TARGET, OUTSIDE, Binding
from ligate.elf.incremental.census import GONE
from ligate.elf.incremental.editing import Editor
from ligate.elf.incremental.facts import Region
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.synthetic.symbol_table import SymbolTable
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer

SYMBOL_SIZE = 24
FREE = 0
FILLER = bytearray(Packer(0, True).symbol(0, abi.STT_FILE, abi.SHN_ABS))


@table
class Listing:
    def __init__(self, binding: Binding, editor: Editor) -> None:
        self._binding: Binding = binding
        self._symbols: Symbols = binding.symbols
        self._editor: Editor = editor
        self._region: Region = editor[b".symtab"]
        self._owner: Ints = binding.ledger.owner
        self._relisted: list[int] = []  # names
        self._changes: dict[int, tuple[int, bytearray]] = {}  # by entry: its owner and its record
        self.files: set[int] = set()  # those whose names this patch appends

    def update(self, records: SymbolRecords, imports: list[int], revivers: set[int], pool: Pool) -> None:
        """`imports` are the rows that are new in .dynsym, and `revivers` the files that have new sections."""
        binding: Binding = self._binding
        is_listed: Ints = SymbolTable(records, 1, pool).indices()
        rows = self._new_rows(is_listed, imports, revivers)
        row: i64
        size: i64 = 0
        for row in rows:
            size += self._symbols.names.length[row] + 1
        names = new_bytes(size)
        text: MutableBytes = names
        start: i64 = self._editor[b".strtab"].size
        contents = bytearray(SYMBOL_SIZE * len(rows))
        out: MutableBytes = memoryview(contents)
        runs: tuple[list[tuple[int, bytearray]], ...] = [], []  # local and global
        at: i64 = 0
        size = 0
        for row in rows:
            file: i64 = binding.number[self._symbols.file[row]]
            length: i64 = self._symbols.names.length[row]
            records.put(out, at, row, start + size, False)
            copy(text, size, self._symbols.names.data, self._symbols.names.start[row], length)
            owner: i64 = binding.name(row) + 1 if self._symbols.flags[row] & sym.GLOBAL else -1 - file
            runs[not records.is_local(row)].append((owner, contents[at : at + SYMBOL_SIZE]))
            self.files.add(file if self._symbols.section[row] != sym.UNDEFINED else 0)
            at, size = at + SYMBOL_SIZE, size + length + 1
        self._editor.append(self._editor[b".strtab"], names)
        self._arrange(runs[0], runs[1])

    def _new_rows(self, is_listed: Ints, imports: list[int], revivers: set[int]) -> list[int]:
        is_import, rows = set(imports), []
        for row in range(self._symbols.count):
            if not self._symbols.flags[row] & sym.GLOBAL:
                if is_listed[row] and self._is_new_local(row, self._symbols.file[row] in revivers):
                    rows.append(row)
            elif self._is_new_global(row) or (self._binding.status[row] and row in is_import):
                self._relisted.append(self._binding.name(row))
                if is_listed[row]:
                    rows.append(row)
        return rows

    @inline
    def _is_new_global(self, row: i64) -> bool:
        status = self._binding.status[row]
        if status & (IS_TARGET | OUTSIDE) != IS_TARGET:
            return False
        name = self._binding.name(row)
        return (
            status & CHANGED != 0
            or self._binding.census.winner(name) + 1 != self._binding.roster.winner[name]
        )

    @inline
    def _is_new_local(self, row: i64, is_reviver: bool) -> bool:
        section = self._symbols.section[row]
        if self._binding.is_fresh(self._symbols.file[row]):
            return True
        if section < 0:
            return is_reviver
        return self._binding.is_new(section) and not self._binding.sections.traits[section] & sec.FRAMES

    def _stale_owners(self) -> memoryview:
        """A flag for each owner, counted from the last file's, so that one look decides about an entry."""
        binding: Binding = self._binding
        files: i64 = len(binding.census.fate)
        flags = new_bytes(files + 1 + binding.roster.names.used[0])
        is_stale: MutableBytes = flags
        name: i64
        for file in range(files):
            is_stale[files - 1 - file] = binding.census.fate[file] == GONE
        for index in range(len(binding.census.names)):
            name = binding.census.names[index]
            is_stale[files + 1 + name] = binding.census.winner(name) + 1 != binding.roster.winner[name]
        for name in self._relisted:
            is_stale[files + 1 + name] = True
        return flags

    def _arrange(self, locals_: list[tuple[int, bytearray]], globals_: list[tuple[int, bytearray]]) -> None:
        count: i64 = self._region.size // SYMBOL_SIZE
        boundary: i64 = self._region.info
        wanted: i64 = len(locals_)
        start: i64 = 1  # of the run of free entries that the locals will take
        is_found: bool = False
        free = []
        entry: i64
        owners: Ints = self._owner
        is_stale: MutableBytes = self._stale_owners()
        files: i64 = len(self._binding.census.fate)
        for entry in range(1, boundary):
            if is_stale[files + owners[entry]]:
                self._changes[entry] = FREE, FILLER
            elif not is_found and owners[entry] != FREE:
                is_found = entry - start >= wanted
                start = start if is_found else entry + 1
        for entry in range(boundary, count):
            if is_stale[files + owners[entry]]:
                free.append(entry)
        self._changes.update(enumerate(locals_, start))
        self._region.info = max(boundary, start + wanted)
        self._arrange_globals(globals_, free, boundary, count)

    def _arrange_globals(
        self, new: list[tuple[int, bytearray]], free: list[int], first: int, count: int
    ) -> None:
        """The old global entries run from `first` to `count`, and `free` are given up."""
        boundary, is_free = self._region.info, set(free)
        end = boundary + count - first - len(free) + len(new)
        for start, stop in ((first, min(boundary, count)), (max(end, boundary), count)):
            old = self._editor.read(self._region, start * SYMBOL_SIZE, max(stop - start, 0) * SYMBOL_SIZE)
            for index, entry in enumerate(range(start, stop)):
                if entry not in is_free:
                    new.append((self._owner[entry], old[index * SYMBOL_SIZE : (index + 1) * SYMBOL_SIZE]))
        places = [entry for entry in free if boundary <= entry < end] + list(range(max(count, boundary), end))
        self._changes.update(zip(places, new, strict=True))
        if end > len(self._owner):
            raise Unpatchable("the saved tables are full")
        entries, run = sorted(self._changes), []
        for index, entry in enumerate(entries):
            run.append(self._changes[entry][1])
            if index + 1 == len(entries) or entries[index + 1] != entry + 1:
                self._editor.write(self._region, (entry + 1 - len(run)) * SYMBOL_SIZE, b"".join(run))
                run = []
        self._region.size = end * SYMBOL_SIZE

    def record(self) -> None:
        for entry, (owner, _) in self._changes.items():
            self._owner[entry] = owner
