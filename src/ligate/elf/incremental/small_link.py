"""The small link, pass by pass. It changes nothing until `record` is called."""

import os

from ligate.core.buffers import column_of, ints_of, new_bytes
from ligate.core.errors import Diagnostics
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.patching import OldOutput
from ligate.core.timing import Stopwatch
from ligate.elf import actions as act
from ligate.elf.addresses import Addresses
from ligate.elf.applying import Applier
from ligate.elf.arch.base import Architecture
from ligate.elf.arrangement import Arrangement
from ligate.elf.categories import categorize_symbols
from ligate.elf.checks import Checks
from ligate.elf.exports import decide_exports
from ligate.elf.files import INTERNAL_FILE, read_files
from ligate.elf.frames import Frames
from ligate.elf.incremental.baseline import LEAVES_UNDEFINED, is_pooled, leaves_undefined, takes_sizes
from ligate.elf.incremental.binding import CHANGED, RECATEGORIZED, Binding
from ligate.elf.incremental.changes import Changes
from ligate.elf.incremental.editing import Editor
from ligate.elf.incremental.exporting import Exports, update_dynamic
from ligate.elf.incremental.facts import APPENDED, manner_of
from ligate.elf.incremental.fixups import Fixups
from ligate.elf.incremental.layers import Layers
from ligate.elf.incremental.linkage import Linkage
from ligate.elf.incremental.listing import Listing
from ligate.elf.incremental.lists import place_in_lists
from ligate.elf.incremental.placing import Placement, vacated_slots
from ligate.elf.incremental.pooling import Pooled
from ligate.elf.incremental.recording import has_metadata, property_digests
from ligate.elf.incremental.silencing import update_frame_index
from ligate.elf.incremental.sources import narrowed
from ligate.elf.members import merge_sections
from ligate.elf.program import Program
from ligate.elf.reading import needs_optimizing
from ligate.elf.relocations import Relocations
from ligate.elf.rewriting import rewrite_sections
from ligate.elf.scanning import Scan
from ligate.elf.shrinking import wanted_symbols
from ligate.elf.synthetic.catalog import Catalog
from ligate.elf.synthetic.notes import ID_OFFSET, BuildId
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer


class HeldWarnings(Diagnostics):
    """If the patch comes to nothing, the full link will give them."""

    def __init__(self) -> None:
        super().__init__("")
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)


class SmallLink:
    def __init__(self, changes: Changes, context: set[int], output: OldOutput, arch: Architecture) -> None:
        self.changes, self.facts, self.pool, self.arch = changes, changes.facts, changes.pool, arch
        present = context.union(changes.fresh) - {INTERNAL_FILE}
        changes.refuse_rigid(list(present))
        present |= changes.census.libraries_of([INTERNAL_FILE, *present])
        self.numbers = [INTERNAL_FILE, *[file for file in changes.loaded if file in present]]
        self.inputs = narrowed(changes.sources.inputs, changes.inputs_of(self.numbers))
        self.inputs.diagnostics = self.diagnostics = HeldWarnings()
        # These checks need the whole program. The census has made them, or `check_exports` will.
        self.settings = self.inputs.settings
        self.settings.allow_undefined_version, self.settings.library_undefined_is_error = True, False
        self.editor = Editor(self.facts, output, Packer(self.inputs.target.machine, True))
        self.vacated = vacated_slots(changes.roster, changes.ledger, changes.gone)

    def run(self, clock: Stopwatch) -> list[int]:
        """Return the files that it lacks, if any. Otherwise the editor holds the patch."""
        self._read()
        clock.lap("patch: read")
        self._shrink()
        self._place()
        clock.lap("patch: place")
        binding, changes = self.binding, self.changes
        self.addresses.place_symbols(ints_of([]), self.pool)
        users = changes.roster.mentioners(binding.find_changes(), changes.loaded)
        if lacking := set(users).difference(self.numbers):
            return list(lacking)
        self.relocations = relocations = Relocations(
            binding.sections, binding.symbols, self.arch, self.settings
        )
        self.fixups = Fixups(binding, relocations)
        self.scan = Scan(relocations, self.pool)
        if lacking := self._holders_of_collected_code():
            return list(lacking)
        self._check()
        clock.lap("patch: scan")
        self._write()
        clock.lap("patch: relocate")
        return []

    def _read(self) -> None:
        changes, pool = self.changes, self.pool
        self.program = program = Program(read_files(self.inputs, pool), pool, Stopwatch())
        if needs_optimizing(program, pool):
            raise Unpatchable("an input holds intermediate code")
        program.is_dynamic = self.facts.is_dynamic
        symbols, sections = program.symbols, program.sections
        self.arrangement = Arrangement(program, self.arch, pool)
        rewrite_sections(sections, pool)
        self.catalog = Catalog(sections, self.arrangement.kinds)
        self.frames = Frames(sections, symbols, pool)
        self.binding = binding = Binding(
            symbols, sections, changes.roster, changes.ledger, changes.census, self.numbers
        )
        binding.drop_losing_groups()
        binding.add_mentions()
        decide_exports(program, pool)
        binding.take_outside_addresses()
        binding.pin_sections()
        binding.drop_context_notes()

    def _shrink(self) -> None:
        binding, pool = self.binding, self.pool
        symbols, sections = binding.symbols, binding.sections
        if self.settings.gc_sections:
            from ligate.elf.liveness import collect_garbage

            # `__start_NAME` keeps all of NAME, wherever it is mentioned, even if there was no NAME before.
            kept = {region.name for region in self.editor.regions if region.is_root}
            kept.update(
                filter(self.changes.census.is_bracketed, [kind.stem for kind in self.arrangement.kinds])
            )
            binding.keep_kinds(ints_of([kind.stem in kept for kind in self.arrangement.kinds]))
            roots = binding.roots() + wanted_symbols(self.program)
            collect_garbage(sections, symbols, self.frames, roots, self.settings, pool)
        self.members = self.arrangement.group()
        self.addresses = Addresses(symbols, sections, merge_sections(sections, pool))
        self.addresses.tls_start, self.addresses.thread_pointer = (
            self.facts.tls_start,
            self.facts.thread_pointer,
        )
        binding.toggle_pinned()  # their unwind records are in the output already
        self.frames.compact(pool)
        binding.toggle_pinned()
        if categorize_symbols(symbols, sections, pool):
            self.editor.os_abi = abi.ELFOSABI_GNU
        binding.take_outside_categories()

    def _place(self) -> None:
        editor, sections = self.editor, self.binding.sections
        for output in self.members.outputs:
            if output.has_members and manner_of(output) == APPENDED and not output.flags & abi.SHF_ALLOC:
                editor.provide(output)
        self.layers = Layers(self.facts, editor, set(self.changes.loaded))
        self.layers.silence(self.vacated)
        self.placement = placement = Placement(self.binding, self.members, editor, self.vacated)
        self.regions = [editor.regions[max(index, 0)] for index in placement.region]  # by output section
        pooled = [
            index + 1 if index >= 0 and is_pooled(editor.regions[index]) else 0 for index in placement.region
        ]
        placement.place_known(ints_of(pooled))
        placement.anchor()
        placement.place_rest()
        self.ordered = place_in_lists(self.changes, self.binding, placement, editor.regions)

        def add(region: int, contents: bytes, alignment: int) -> int:
            offset = placement.take(region, len(contents), alignment)
            editor.write(editor.regions[region], offset, contents)
            return offset

        self.pooled = Pooled(sections, self.addresses.pieces, ints_of(pooled), self.pool)
        self.pooled.redirect(self.changes.ledger, add)

    def _holders_of_collected_code(self) -> set[int]:
        problems = self.relocations.problems
        rows = [
            self.relocations.describe(*each[:2])[1] for each in problems if each[2] == act.REPORT_DISCARDED
        ]
        return set(map(self.binding.winner_of, rows)) - {-1}

    def _check(self) -> None:
        """Whatever is decided for the program as a whole must come out as it did."""
        changes, binding, settings = self.changes, self.binding, self.changes.sources.inputs.settings
        if self.relocations.problems:
            raise Unpatchable("a relocation cannot be applied as it stands")
        Checks(self.program, self.relocations).check_symbols(self.arrangement.kinds)
        wanted = changes.census.wanted_by_libraries()
        binding.check_exports(
            wanted if settings.reports_library_undefined else [], settings.allow_undefined_version
        )
        if leaves_undefined(self.relocations):
            raise Unpatchable(LEAVES_UNDEFINED)
        if takes_sizes(self.relocations) or (settings.gc_sections and has_metadata(binding.sections)):
            raise Unpatchable("the program now takes symbols' sizes, or has sections that describe others")
        if self.arrangement.executable_stack != self.facts.has_executable_stack:
            raise Unpatchable("an object asks for an executable stack")
        self.digests = {self.numbers[file]: each for file, each in property_digests(binding.sections).items()}
        saved = changes.roster.properties
        objects = set(changes.loaded).difference(changes.libraries, self.digests, [INTERNAL_FILE])
        if {*[saved[file] for file in objects], *self.digests.values()} != set(self.facts.properties):
            raise Unpatchable("the objects have other properties")
        row = binding.symbols.find(os.fsencode(settings.entry_name)) if settings.entry_name else -1
        if row >= 0 and binding.status[row] & RECATEGORIZED:
            raise Unpatchable("the entry symbol has come or gone")
        if row >= 0 and binding.status[row] & CHANGED:
            self.editor.entry = binding.symbols.address[row]

    def _write(self) -> None:
        editor, binding, addresses, pool = self.editor, self.binding, self.addresses, self.pool
        self.linkage = linkage = Linkage(binding, self.relocations, self.catalog, editor, self.facts, pool)
        linkage.locate(addresses, self.placement, pool)
        self._check_errata()
        self.frames.connect(pool)
        self._write_sections()
        stale = self.fixups.write(addresses, editor, self.regions)
        for index, slots in self.vacated.items():
            region = editor.regions[index]
            if region.flags & abi.SHF_WRITE and region.type != abi.SHT_NOBITS:
                stale += [
                    (region.address + offset, region.address + offset + size)
                    for offset, size in slots.items()
                ]
        records = SymbolRecords(addresses)
        records.header_indices = column_of([region.index for region in self.regions])
        self.exports = Exports(binding, editor, self.facts.needed_versions)
        if self.facts.is_dynamic:
            unused = self.changes.census.unused_imports(self.changes.ledger)
            self.exports.update(records, self.program.libraries, unused, pool)
        untouched = linkage.write(addresses, [self.scan.rebases, self.scan.binds], stale)
        if self.facts.is_dynamic:
            update_dynamic(editor, untouched)
        self.contributors = self.placement.contributors()
        self.listing = Listing(binding, editor)
        if editor.has(b".symtab"):
            self.listing.update(records, self.exports.added, self.contributors, pool)
        self._write_frame_index()
        self._write_build_id()
        if self.relocations.problems or self.diagnostics.errors:
            raise Unpatchable("a relocation cannot be applied as it stands")

    def _check_errata(self) -> None:
        if self.arch.branch_reach and (self.settings.fix_843419 or self.settings.fix_835769):
            from ligate.elf.detours.building import Detours

            self.binding.toggle_pinned()
            if Detours(self.relocations, self.addresses, self.members.outputs, False, self.pool).grow():
                raise Unpatchable("new code needs a detour around an erratum")
            self.binding.toggle_pinned()

    def _write_sections(self) -> None:
        sections = self.binding.sections
        rows, runs = self.placement.runs()
        applier = Applier(self.relocations, self.addresses, rows)
        offsets, sizes = sections.offset, sections.size
        for first, last, index in runs:
            region, start = self.editor.regions[index], offsets[rows[first]]
            if region.type != abi.SHT_NOBITS:
                contents = new_bytes(offsets[rows[last - 1]] + sizes[rows[last - 1]] - start)
                applier.write(
                    contents, first, last, self.arch.code_padding if region.flags & abi.SHF_EXECINSTR else 0
                )
                self.editor.write(region, start, contents)

    def _write_frame_index(self) -> None:
        editor = self.editor
        if editor.has(b".eh_frame_hdr"):
            index = bytearray(self.frames.index_size())
            if index:
                self.frames.write_index(memoryview(index), editor[b".eh_frame_hdr"].address)
            update_frame_index(
                editor, self.vacated.get(editor.regions.index(editor[b".eh_frame"]), {}), index
            )

    def _write_build_id(self) -> None:
        """A hash of the old id and the patch."""
        if self.editor.has(b".note.gnu.build-id"):
            build_id, region = BuildId(self.settings.build_id), self.editor[b".note.gnu.build-id"]
            identity = build_id.note[ID_OFFSET:]
            if build_id.hash:
                parts = [self.editor.read(region), *self.editor.written()]
                identity = build_id.combine([build_id.hash(memoryview(part)) for part in parts])
            self.editor.write(region, ID_OFFSET, identity)

    def record(self) -> None:
        """Make the state describe the patched output."""
        changes, facts, roster = self.changes, self.facts, self.changes.roster
        for file in changes.gone:
            roster.first_slot[file] = roster.last_slot[file] = 0
        for file, digest in self.digests.items():
            roster.properties[file] = digest
        changes.census.record()
        self.binding.record_names(self.linkage.rows)
        self.placement.record()
        self.placement.record_holes()
        self.pooled.record(changes.ledger)
        self.listing.record()
        self.layers.record(self.listing.files.union([self.numbers[file] for file in self.contributors]))
        facts.ordered = self.ordered
        facts.plt_count = self.linkage.got.plt.count or facts.plt_count
        facts.needed_versions = self.exports.versions
        facts.regions = [region.__dict__ for region in self.editor.regions]
