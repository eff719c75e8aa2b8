"""Give the synthetic sections their sizes, and the means to write themselves after layout."""

import os

from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf.addresses import Addresses
from ligate.elf.frames import Frames
from ligate.elf.layout import Layout
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection, signed
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.scanning import Scan
from ligate.elf.synthetic import dynamic
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.copies import make_copies
from ligate.elf.synthetic.dynamic_relocations import define_dynamic_relocations
from ligate.elf.synthetic.dynamic_symbols import DynamicSymbols
from ligate.elf.synthetic.got import Got
from ligate.elf.synthetic.notes import BuildId, Properties, point_at_properties
from ligate.elf.synthetic.plt_frames import PltFrames
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.synthetic.symbol_table import SymbolTable, define_symbol_table
from ligate.elf.synthetic.version_tables import define_version_tables
from ligate.elf.versions import Version
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, StringTable, note, padded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.detours.building import Detours
    from ligate.elf.synthetic.packed_relocations import PackedRelocations


class Tables:
    def __init__(
        self,
        program: Program,
        catalog: Catalog,
        relocations: Relocations,
        addresses: Addresses,
        uses_gnu_extensions: bool,
        pool: Pool,
    ) -> None:
        symbols, arch, settings = program.symbols, relocations.arch, relocations.settings
        self.program, self.catalog, self.relocations, self.addresses = (
            program,
            catalog,
            relocations,
            addresses,
        )
        self.arch, self.settings, self.uses_gnu_extensions = arch, settings, uses_gnu_extensions
        self.has_text_relocations = any(
            each[2] == act.REPORT_TEXT_RELOCATION for each in relocations.problems
        )
        self.packer = Packer(symbols.files.machine, symbols.files.elf.wide)
        self.copies = make_copies(symbols, catalog, arch.dynamic.copy, program.files.inputs.diagnostics, pool)
        self.got = Got(symbols, catalog, arch, settings, pool)
        self.records = SymbolRecords(addresses)
        self.build_id = BuildId(settings.build_id)
        self.symbol_table: SymbolTable | None = None
        self.relative_count = 0
        self._packed: PackedRelocations | None = None
        self._detours: Detours | None = None

    def define(
        self, scan: Scan, frames: Frames, members: Members, versions: list[Version], pool: Pool
    ) -> None:
        catalog, settings, got = self.catalog, self.settings, self.got
        is_dynamic, outputs = self.program.is_dynamic, members.outputs
        properties = Properties(catalog.sections, self.arch, settings)
        self.features = properties.features
        catalog.define_bytes(b".note.gnu.property", properties.note)
        catalog.define_bytes(b".note.gnu.build-id", self.build_id.note)
        if settings.package_metadata:
            package = note(
                b"FDO", abi.NT_FDO_PACKAGING_METADATA, padded(settings.package_metadata + b"\0", 4)
            )
            catalog.define_bytes(b".note.package", package)
        got.define_sections(self.addresses, properties.features)
        words = [got.entries, scan.rebases, scan.binds, self.copies]
        if settings.pack_relative_relocations:
            from ligate.elf.synthetic.packed_relocations import PackedRelocations

            self._packed = PackedRelocations(catalog, words, self.arch.dynamic.relative)
        self.relative_count = define_dynamic_relocations(
            catalog, self.addresses, words, got.plt_entries, self.arch.dynamic.relative
        )
        catalog.link(catalog.rel_dyn, b".dynsym")
        catalog.link(catalog.rel_plt, b".dynsym" if is_dynamic else b".symtab", b".got.plt")
        self._define_unwinding(frames)
        if not settings.strip_all:
            self.symbol_table = define_symbol_table(catalog, self.records, outputs, pool)
        if is_dynamic:
            self._define_for_loader(outputs, versions, pool)

    def _define_unwinding(self, frames: Frames) -> None:
        catalog, made = self.catalog, None
        is_x86 = self.program.files.machine != abi.EM_AARCH64
        if is_x86 and self.settings.unwinds_plt and catalog.size(b".plt") and frames.index_size():
            made = PltFrames(catalog, self.got.plt, self.packer.word_size)

        def write(out: memoryview) -> None:
            address, start = catalog.address(b".eh_frame_hdr"), catalog.address(b".eh_frame")
            frames.write_index(out, address, made.index() if made else None, start)

        if self.settings.eh_frame_hdr:
            catalog.define(b".eh_frame_hdr", frames.index_size(made.count if made else 0), write)

    def _define_for_loader(self, outputs: list[OutputSection], versions: list[Version], pool: Pool) -> None:
        libraries = self.program.libraries
        catalog, settings, symbols = self.catalog, self.settings, self.addresses.symbols
        if not settings.no_interpreter and not settings.shared:
            catalog.define_bytes(
                b".interp", os.fsencode(settings.interpreter or self.arch.interpreter) + b"\0"
            )
        strings = StringTable()
        entries = dynamic.name_entries(libraries, settings, strings)
        listed = DynamicSymbols(self.records, not settings.gc_sections, pool)
        version_entries = define_version_tables(
            catalog, symbols, listed, libraries, versions, settings.own_name, strings
        )
        listed.define_sections(catalog, bytes(strings.contents), settings.hash_style)
        entries += dynamic.initializer_entries(symbols, outputs, settings)
        entries += dynamic.table_entries(catalog, self.relative_count)
        entries += dynamic.flag_entries(settings, self.got.needs, self.has_text_relocations)
        entries += [(tag, 0) for tag in self.got.dynamic_tags(self.records)]
        spare = [(abi.DT_NULL, 0)] * settings.spare_dynamic_tags
        dynamic.define_dynamic(catalog, self.packer, [*entries, *version_entries, *spare])

    def locate(self, layout: Layout, members: Members, pool: Pool) -> None:
        """Take in the layout, and give the symbols their addresses."""
        self.got.locate(self.addresses)
        self.records.header_indices = members.header_indices()
        self.catalog.complete_headers(layout.outputs)
        point_at_properties(layout.segments, self.catalog)
        if tls := layout.tls:
            self.addresses.tls_start = start = signed(tls.address)
            self.addresses.thread_pointer = self.arch.thread_pointer(start, tls.memory_size, tls.alignment)
        self.addresses.place_symbols(self.got.plt_symbols, pool)

    def grow(self, layout: Layout, members: Members, pool: Pool) -> bool:
        """Enlarge whatever this layout leaves too small, and tell whether anything was."""
        if self._packed and self._packed.grow():
            return True
        if self.arch.branch_reach and not self._detours:
            from ligate.elf.detours.building import Detours

            needs_pads = self.got.plt.has_landing_pads
            self._detours = Detours(self.relocations, self.addresses, layout.outputs, needs_pads, pool)
        return bool(self._detours and self._detours.grow())  # last, since it fixes the layout
