"""Bring `.dynsym` up to date, with the tables that go with it.

Relocations name a symbol by its index, which must therefore never change. `.gnu.hash` needs the symbols
sorted, so these outputs have `.hash`, whose chains take a new one anywhere. A symbol that is gone is left
weak and undefined, since stale relocations may still name it.
"""

from struct import iter_unpack, pack

from ligate.core.buffers import new_bytes
from ligate.core.native import MutableBytes, i64, load32, store16, store32, table
from ligate.core.threads import Pool
from ligate.elf import symbols as sym
from ligate.elf.incremental.binding import IS_TARGET, OUTSIDE, Binding
from ligate.elf.incremental.editing import Editor, no_room
from ligate.elf.libraries import Library
from ligate.elf.symbols import Symbols
from ligate.elf.synthetic.dynamic_symbols import DynamicSymbols, hash_version
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.synthetic.version_tables import requirements
from ligate.elf.versions import FIRST_VERSION
from ligate.formats.elf import abi
from ligate.formats.elf.records import Records
from ligate.formats.elf.writing import StringTable

SYMBOL_SIZE = 24
HASH_HEADER_SIZE = 8


@table
class Exports:
    def __init__(
        self, binding: Binding, editor: Editor, versions: dict[bytes, list[tuple[bytes, int]]]
    ) -> None:
        self._binding: Binding = binding
        self._symbols: Symbols = binding.symbols
        self._editor: Editor = editor
        self._old_versions: dict[bytes, list[tuple[bytes, int]]] = versions
        self.versions: dict[bytes, list[tuple[bytes, int]]] = dict(versions)  # as in `Facts`
        self._count: i64 = editor[b".dynsym"].size // SYMBOL_SIZE
        self._used: i64 = self._count
        self.added: list[int] = []  # rows

    def update(
        self, records: SymbolRecords, libraries: dict[int, Library], unused: list[int], pool: Pool
    ) -> None:
        """Also gives the symbols their indices. `unused` are names that the small link may not know."""
        binding: Binding = self._binding
        settings = binding.files.inputs.settings
        listed = list(DynamicSymbols(records, not settings.gc_sections, pool).rows)
        self._open(len(listed))
        for name in unused:
            self._retire(binding.ledger.dynamic_index_of(name))
        for row in range(self._symbols.count):
            if binding.status[row] & IS_TARGET:
                self._symbols.dynamic_index[row] = index = binding.ledger.dynamic_index_of(binding.name(row))
                is_private = not self._symbols.flags[row] & (sym.EXPORTED | sym.PREEMPTIBLE)
                is_import_now = (
                    binding.roster.flags[binding.name(row)] & ~self._symbols.flags[row] & sym.EXPORTED
                )
                if index and not binding.status[row] & OUTSIDE and (is_private or is_import_now):
                    self._retire(index)
        for row in listed:
            if binding.status[row] & (IS_TARGET | OUTSIDE) == IS_TARGET:
                self._put(records, row, libraries)
        self._close()

    def _open(self, spare: i64) -> None:
        def read(name: bytes, size: i64) -> memoryview:
            region = self._editor[name]
            contents = new_bytes(region.size + spare * size)
            self._editor.read_into(region, 0, contents[: region.size])
            return contents

        self._records: MutableBytes = read(b".dynsym", SYMBOL_SIZE)
        self._hash: MutableBytes = read(b".hash", 4)
        self._version: MutableBytes = read(b".gnu.version", 2)
        self._elf: Records = Records(self._records, True)
        self._strings: StringTable = StringTable(self._editor[b".dynstr"].size)

    def _retire(self, index: i64) -> None:
        at = index * SYMBOL_SIZE
        self._elf.put_symbol(
            self._records, at, self._elf.st_name(at), abi.STB_WEAK << 4, 0, abi.SHN_UNDEF, 0, 0
        )
        self._set_version(index, abi.VER_NDX_GLOBAL)

    def _put(self, records: SymbolRecords, row: i64, libraries: dict[int, Library]) -> None:
        index: i64 = self._symbols.dynamic_index[row]
        name: i64 = self._elf.st_name(index * SYMBOL_SIZE)
        if not index:
            text = self._symbols.names.text(row)
            index = self._symbols.dynamic_index[row] = self._used
            name = self._strings.add(text)
            self._used += 1
            self._chain(index, hash_version(text))
            self.added.append(row)
        records.put(self._records, index * SYMBOL_SIZE, row, name, True)
        version = self._symbols.version[row]
        if library := libraries.get(self._symbols.file[row]):
            is_versioned = version >= FIRST_VERSION and version in library.versions
            version = self._need(library.soname, library.versions[version]) if is_versioned else 0
        self._set_version(index, version or abi.VER_NDX_GLOBAL)

    def _chain(self, index: i64, hashed: i64) -> None:
        buckets = load32(self._hash, 0)
        bucket = HASH_HEADER_SIZE + 4 * (hashed % buckets)
        store32(self._hash, HASH_HEADER_SIZE + 4 * (buckets + index), load32(self._hash, bucket))
        store32(self._hash, bucket, index)
        store32(self._hash, 4, index + 1)

    def _set_version(self, index: i64, version: i64) -> None:
        if self._editor.has(b".gnu.version"):
            store16(self._version, 2 * index, version)

    def _need(self, soname: bytes, version: bytes) -> int:
        known = self.versions.get(soname, [])
        for name, index in known:
            if name == version:
                return index
        if not self.versions:
            raise no_room(self._editor[b".gnu.version_r"])
        index = 1 + max([index for each in self.versions.values() for _, index in each])
        self.versions[soname] = [*known, (version, index)]
        return index

    def _close(self) -> None:
        editor, added = self._editor, self._used - self._count
        if self.versions != self._old_versions:
            editor.replace(editor[b".gnu.version_r"], requirements(self.versions, self._strings))
            editor[b".gnu.version_r"].info = len(self.versions)
        editor.append(editor[b".dynstr"], self._strings.contents)
        editor.write(editor[b".dynsym"], 0, memoryview(self._records)[: self._used * SYMBOL_SIZE])
        if added:
            editor.write(editor[b".hash"], 0, memoryview(self._hash)[: editor[b".hash"].size + 4 * added])
        if editor.has(b".gnu.version"):
            editor.write(editor[b".gnu.version"], 0, memoryview(self._version)[: 2 * self._used])


def update_dynamic(editor: Editor, untouched_relocations: int) -> None:
    """Give `.dynamic` the new sizes. Only the untouched relocations are known to be relative."""
    values = {
        abi.DT_RELASZ: editor[b".rela.dyn"].size,
        abi.DT_PLTRELSZ: editor[b".rela.plt"].size,
        abi.DT_STRSZ: editor[b".dynstr"].size,
        abi.DT_VERNEEDNUM: editor[b".gnu.version_r"].info,
    }
    entries = []
    for tag, value in iter_unpack("<QQ", editor.read(editor[b".dynamic"])):
        value = min(value, untouched_relocations) if tag == abi.DT_RELACOUNT else values.get(tag, value)
        entries.append(pack("<QQ", tag, value))
    editor.write(editor[b".dynamic"], 0, b"".join(entries))
