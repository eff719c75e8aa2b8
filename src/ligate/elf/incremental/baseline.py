"""The first link: leave room in the output, and record what a patch will need."""

from ligate.core.buffers import align, ints_of
from ligate.core.columns import rows_with
from ligate.core.incremental.sheets import Book
from ligate.core.threads import Pool
from ligate.elf import actions as act
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.arch import base as kinds
from ligate.elf.arrangement import Arrangement
from ligate.elf.incremental import roster as ros
from ligate.elf.incremental.facts import FREE, ORDERED, Facts, Region, describe_output, manner_of
from ligate.elf.incremental.interfaces import Details, interface_of
from ligate.elf.incremental.ledger import REGION_LIMIT, Ledger
from ligate.elf.incremental.pooling import OFFSET_LIMIT, Pooled
from ligate.elf.incremental.recording import Recorder, has_metadata, property_digests
from ligate.elf.incremental.roster import Enrolment, Roster
from ligate.elf.members import Members
from ligate.elf.outputs import OutputSection
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.sections import Sections
from ligate.elf.synthetic.tables import Tables
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.elf.incremental.facts import Shape

KILOBYTE = 1024
# The least room in each section. One that is not loaded needs little: it can move to the end of the file.
LEAST_ROOM = {b".text": 32 * KILOBYTE, b".rela.dyn": 24 * KILOBYTE, b".eh_frame": 16 * KILOBYTE}
LEAST_ROOM |= {b".rodata": 16 * KILOBYTE, b".bss": 64 * KILOBYTE, b".dynstr": 16 * KILOBYTE}
USUAL_LEAST_ROOM = 8 * KILOBYTE
THREAD_ROOM = 128
DOUBLED_UP_TO = 512 * KILOBYTE
SHARE_OF_ROOM = 32
LEAVES_UNDEFINED = "--gc-sections decides which undefined symbols the output needs"


def room_for(output: OutputSection, is_shared: bool) -> int:
    if output.flags & abi.SHF_TLS:  # every thread pays for it, and libraries compete for a small reserve
        return THREAD_ROOM if output.size and not is_shared and manner_of(output) == FREE else 0
    if manner_of(output) == ORDERED:
        return 0
    least = LEAST_ROOM.get(output.name, USUAL_LEAST_ROOM)
    return align(least + min(output.size, DOUBLED_UP_TO) + output.size // SHARE_OF_ROOM, 64)


def is_named(output: OutputSection) -> bool:
    """Whether `__start_` and `__stop_` symbols could mark its ends."""
    return not output.name.startswith(b".")


def is_pooled(region: Region) -> bool:
    return not region.name.startswith(b".debug") or region.is_loaded


def shape_of(sections: Sections, section: int, region: int) -> "Shape":
    return region, sections.name(section), sections.size[section], sections.alignment_log2[section]


def takes_sizes(relocations: Relocations) -> bool:
    return any(relocations.has_met(kinds.SIZE, category) for category in range(act.CATEGORY_COUNT))


def leaves_undefined(relocations: Relocations) -> bool:
    """Whether live code requires what no input defines, under garbage collection.

    A patch keeps code that has become unreachable, and the output would go on requiring its symbols.
    """
    symbols, settings = relocations.symbols, relocations.settings
    if not settings.gc_sections or (settings.reports_undefined and not settings.may_be_missing):
        return False
    flags, categories = symbols.flags, symbols.category
    needy = rows_with(flags, sym.NEEDS)
    return any(categories[row] == act.DYNAMIC_UNDEFINED and flags[row] & sym.REQUIRED for row in needy)


class Baseline:
    def __init__(self, program: Program, pool: Pool) -> None:
        self.program = program
        self.book, self.facts = Book(), Facts()
        self._used: dict[OutputSection, int] = {}
        files, symbols = program.files, program.symbols
        enrolment = Enrolment(symbols, pool)
        self.roster = roster = Roster(self.book, files.count, enrolment.row_count, enrolment.name_count)
        enrolment.enter(roster, pool)
        details = Details(self.book, sum([files.symbol_count[file] for file in program.libraries]))
        for file, library in program.libraries.items():
            details.describe(roster, file, symbols, library)
            self.facts.libraries[file] = interface_of(library)
            roster.traits[file] |= (
                ros.OPTIONAL * (file in program.optional_libraries)
                | ros.NEEDED * library.is_needed
                | ros.PRESENT * library.is_loaded
            )

    def leave_room(self, outputs: list[OutputSection]) -> None:
        """Where contents can lie anywhere, the room is part of the section. An empty table gets none."""
        is_shared = self.program.files.inputs.settings.shared
        for output in outputs:
            self._used[output] = output.size
            if manner_of(output) == FREE:
                output.size += room_for(output, is_shared)
            elif output.size:
                output.room = room_for(output, is_shared)

    def record(self, arrangement: Arrangement, members: Members, tables: Tables) -> None:
        facts, program = self.facts, self.program
        regions = [
            describe_output(output, any(kind.traits & sec.ROOT for kind in output.kinds) and is_named(output))
            for output in members.outputs
        ]
        facts.obstacle = self._obstacle(regions, members, tables)
        if facts.obstacle:
            return
        for region, output in zip(regions, members.outputs, strict=True):
            region.holes = [(self._used[output], output.size)]
        facts.regions = [region.__dict__ for region in regions]
        facts.loaded = list(memoryview(program.files.loaded))
        facts.is_dynamic, facts.has_executable_stack = program.is_dynamic, arrangement.executable_stack
        self._record_columns(regions, members, tables)
        self._record_ordered(regions, members)
        self._record_tables(tables)
        digests = property_digests(program.sections)
        for file, digest in digests.items():
            self.roster.properties[file] = digest
        lacking = len(digests) < program.files.loaded_object_count() - 1
        facts.properties = sorted({*digests.values(), *[0] * lacking})

    def _obstacle(self, regions: list[Region], members: Members, tables: Tables) -> str:
        settings, sections = tables.settings, members.sections
        named = [output for output in members.outputs if output.size and is_named(output)]
        if self.program.trial:
            return "the link optimizes intermediate code"
        if tables.has_text_relocations:
            return "the program has text relocations"
        if leaves_undefined(tables.relocations):
            return LEAVES_UNDEFINED
        if takes_sizes(tables.relocations):
            return "a relocation takes a symbol's size"
        if len(regions) > REGION_LIMIT or any(
            is_pooled(each) and each.size >= OFFSET_LIMIT for each in regions
        ):
            return "the output has too many sections, or too large a one"
        if settings.gc_sections and ((named and settings.start_stop_gc) or has_metadata(sections)):
            return "the program can see which sections were collected"
        if any(kind.flags & abi.SHF_MERGE for output in named for kind in output.kinds):
            return "the program can see which constants were merged"
        return ""

    def _record_columns(self, regions: list[Region], members: Members, tables: Tables) -> None:
        symbols, symtab = self.program.symbols, tables.symbol_table
        pool = Pool(1)  # the other threads are hashing the inputs
        pooled_regions = ints_of([(index + 1) * is_pooled(region) for index, region in enumerate(regions)])
        pooled = Pooled(members.sections, tables.addresses.pieces, pooled_regions, pool)
        linked = rows_with(symbols.flags, sym.NEEDS | sym.EXPORTED | sym.PREEMPTIBLE, pool)
        entries = symtab.count if symtab else 0
        ledger = Ledger(self.book, len(members.rows), len(linked), pooled.count, entries)
        recorder = Recorder(symbols, members, self.roster, ledger)
        pooled.record(ledger)
        pool.over_groups(recorder.record_names, symbols.files.first_symbol)
        recorder.record_links(linked)
        recorder.record_slots(pool)
        if symtab:
            ledger.entries.take(entries)
            indices = symtab.indices()
            pool.over_rows(lambda first, last: recorder.record_owners(indices, first, last), symbols.count)

    def _record_ordered(self, regions: list[Region], members: Members) -> None:
        sections, rows = members.sections, members.rows
        traits, merged, file_of, offset_of = sections.traits, sections.merged, sections.file, sections.offset
        for index, (region, output) in enumerate(zip(regions, members.outputs, strict=True)):
            for member in output.members if region.manner == ORDERED else ():
                section = rows[member]
                if not traits[section] & sec.SYNTHETIC and not merged[section]:
                    place = shape_of(sections, section, index), offset_of[section]
                    self.facts.ordered.setdefault(file_of[section], []).append(place)

    def _record_tables(self, tables: Tables) -> None:
        facts, got, symbols = self.facts, tables.got, self.program.symbols
        facts.features, facts.needed_versions = tables.features, tables.catalog.needed_versions
        facts.has_static_tls = bool(got.needs & sym.NEEDS_TP_SLOT)
        facts.has_plt_frames = tables.catalog.size(b".eh_frame") > 0
        facts.plt_count, facts.plt_tags = got.plt.count, got.dynamic_tags(tables.records)
        facts.plt_can_grow = 0 < got.plt.count == got.plt.first_indirect
        facts.tls_start, facts.thread_pointer = tables.addresses.tls_start, tables.addresses.thread_pointer
        for row in got.plt_symbols[got.plt.first_indirect :]:
            self.roster.traits[symbols.file[row]] |= ros.RIGID
