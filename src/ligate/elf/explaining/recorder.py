"""`--explain`: record the decisions of an ELF link.

References are noted before garbage is collected, so that the record also shows what was dropped and who
referred to it, and relocations before thunks redirect any.
"""

import os

from ligate.core.buffers import ints_of, new_bytes, new_ints
from ligate.core.overwriting import refuse_overwriting
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.applying import Applier
from ligate.elf.explaining.copying import IS_EXCLUDED, OFFERS_ONLY, Copier
from ligate.elf.explaining.edges import Edges
from ligate.elf.explaining.extractions import extractions, rows_now
from ligate.elf.explaining.words import METHODS, SEGMENT_NAMES
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.frames import Frames
from ligate.elf.inputs import Input
from ligate.elf.kinds import Kind
from ligate.elf.layout import Layout
from ligate.elf.liveness import SectionGraph
from ligate.elf.outputs import OutputSection
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.elf.roles import ROOT_TYPES, RUN_WITHOUT_REFERENCE, family
from ligate.elf.shrinking import wanted_symbols
from ligate.elf.synthetic.tables import Tables
from ligate.explain.record import codes
from ligate.explain.record.drafting import Notes
from ligate.explain.record.storage import SIGNATURE
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.explain.record.drafting import Relocation


class Recorder:
    def __init__(self, program: Program, frames: Frames, kinds: list[Kind], pool: Pool) -> None:
        files, sections, inputs = program.files, program.sections, program.files.inputs
        self.program, self.pool, self.settings = program, pool, inputs.settings
        used = [self.settings.output, *inputs.opened_paths]
        refuse_overwriting("--explain", self.settings.explain, used, SIGNATURE)
        self.notes = Notes(files.elf.data, files.count, sections.count, program.symbols.count)
        self.fates = _file_fates(program)
        self.copier = Copier(program, self.notes.draft, self._file_traits())
        self.copier.copy_symbols(pool)
        self.edges = Edges(program, self.notes.draft)
        self.notes.rows["kinds"] = [(kind.stem, _contents(kind)) for kind in kinds]

        draft, graph = self.notes.draft, SectionGraph(sections, program.symbols, frames, pool)
        wanted = wanted_symbols(program)
        draft.list_roots(graph, len(wanted), lambda: graph.roots(wanted, self.settings.gc_keep_exported))
        names = dict.fromkeys([self.settings.init, self.settings.fini], codes.INITIALIZER)
        names[self.settings.entry_name] = codes.ENTRY
        reasons = {program.symbols.find(os.fsencode(name)): reason for name, reason in names.items()}
        for root, row in enumerate(wanted):
            draft.root_reason[root] = reasons.get(row, codes.OPTION)
        self.edges.translate_roots(len(wanted), ints_of([self._root_reason(kind) for kind in kinds]))
        draft.list_edges(graph, pool)
        pool.over_groups(self.edges.translate_edges, draft.first_edge, 1 << 16)

    def _file_traits(self) -> memoryview:
        files, traits = self.program.files, [0] * len(self.program.files.sources)
        if self.settings.excluded_libraries:
            from ligate.elf.export_control import is_excluded

            traits = [IS_EXCLUDED * is_excluded(source, self.settings) for source in files.sources]
        unused = (codes.NOT_EXTRACTED, codes.UNUSED)
        rows = zip(memoryview(files.input), self.fates, memoryview(files.rank), strict=True)
        return ints_of(
            [traits[each] | OFFERS_ONLY * (fate in unused or not rank) for each, fate, rank in rows]
        )

    def _root_reason(self, kind: Kind) -> int:
        """Why a section of this kind is a root, if it is one."""
        if kind.is_internal:
            return codes.SYNTHETIC
        if kind.type == abi.SHT_NOTE or kind.stem == b".stapsdt.base":
            return codes.NOTE
        if kind.type in ROOT_TYPES or family(kind.stem) in RUN_WITHOUT_REFERENCE:
            return codes.INITIALIZER
        return codes.BRACKETED if kind.traits & sec.ROOT else codes.SCRIPT

    def note_relocations(self, relocations: Relocations, replacements: memoryview | None) -> None:
        """For use once it is decided which sections stay."""
        self.copier.settle_nodes(replacements or new_ints(0))
        files, sections, fates = self.program.files, self.program.sections, self.notes.draft.node_fate
        data = files.inputs.space.data
        for file in sorted(memoryview(files.loaded), key=self._interest):
            place = files.rank[file] - 1
            for node in range(sections.first[place], sections.first[place + 1]):
                if not self.notes.wants_samples:
                    return
                if fates[node] == codes.KEPT and sections.relocation_count[node]:
                    contents = data[sections.start[node] : sections.start[node] + sections.size[node]]
                    self.notes.sample(node, contents, self._relocations(relocations, node))

    def _interest(self, file: int) -> int:
        """The user's own objects come first, then the start-up files that the compiler adds, then members."""
        if self.fates[file] != codes.NAMED:
            return 2
        return "crt" in os.path.basename(self.program.files.source(file).path)

    def _relocations(self, relocations: Relocations, node: int) -> "Iterator[Relocation]":
        arch, place = relocations.arch, 0
        while place < self.program.sections.relocation_count[node]:
            offset, r_type, edge, addend, action, place = self.edges.relocation(relocations, node, place)
            name = arch.names.get(r_type, str(r_type)).encode()
            yield offset, arch.field_size[r_type], name, edge, addend, METHODS.get(action, b"")

    def write(self, layout: Layout, tables: Tables, entry: int, size: int) -> None:
        notes, sections = self.notes, self.program.sections
        self.pool.over_rows(self.copier.locate_symbols, len(notes.draft.origin), 1 << 16)

        def relocated(node: int) -> bytes:
            out = new_bytes(sections.size[node])
            Applier(tables.relocations, tables.addresses, ints_of([node])).write(out, 0, 1, 0)
            return bytes(out)

        notes.finish_samples(relocated)
        self._note_decisions()
        self._note_layout(layout)
        notes.columns |= {"nodes.output": sections.output, "nodes.address": sections.address}
        notes.facts |= {"entry": f"{entry:#x}" if entry else "", "size": str(size)}
        notes.write(self.settings.explain, self.pool)

    def write_failure(self) -> None:
        self.copier.settle_nodes(new_ints(0))
        self._note_decisions()
        self.notes.write_failure(self.settings.explain, self.pool)

    def _note_decisions(self) -> None:
        """What is known without a layout."""
        inputs, sections = self.program.files.inputs, self.program.sections
        inputs.recorder = None  # no failure is left to record
        self._note_files()
        self.notes.columns |= {
            "nodes.file": sections.file,
            "nodes.kind": sections.kind,
            "nodes.size": sections.size,
            "nodes.alignment": sections.alignment_log2,
        }
        self.notes.facts |= {
            "format": "ELF",
            "architecture": inputs.target.module,
            "output": self.settings.output,
            "type": "shared library" if self.settings.shared else "program",
            "collects": "yes" if self.settings.gc_sections else "no",
        }

    def _note_files(self) -> None:
        program, files, rows = self.program, self.program.files, self.notes.rows
        ranks, wanted = _ranks(program), extractions(program)
        own_ranks, counts = memoryview(files.rank), memoryview(self.notes.draft.mention_count)
        inputs: dict[int, int] = {}
        places = zip(memoryview(files.input), memoryview(files.member), strict=True)
        for file, (index, member) in enumerate(places):
            source = files.sources[index]
            if index not in inputs:
                inputs[index] = self.notes.input(source.thin_archive or source, *self._input(source, file))
            name = os.fsencode(source.path) if source.thin_archive else b""
            name = source.archive.name(member) if source.archive else name
            fate = codes.EXTRACTED if file in wanted else self.fates[file]
            is_compiled = ranks[file] != 0 and not own_ranks[file]
            reason = wanted.get(file, (b"", -1))
            rows["files"].append((inputs[index], name, fate, is_compiled, ranks[file], *reason, counts[file]))

    def _input(self, source: Input, file: int) -> tuple[str, int]:
        if source.archive or source.thin_archive:
            return source.thin_archive or source.path, codes.ARCHIVE
        if source.is_temporary:
            return source.describe(), codes.OPTIMIZER
        is_shared = self.program.files.inputs.is_shared_object(source)
        kind = codes.LINKER if file == INTERNAL_FILE else codes.SHARED_LIBRARY if is_shared else codes.OBJECT
        return source.path, kind

    def _note_layout(self, layout: Layout) -> None:
        homes: dict[OutputSection, int] = {}
        for index, each in enumerate(layout.segments):
            name = SEGMENT_NAMES.get(each.type, b"%#x" % each.type)
            permissions = each.flags >> 2 & codes.MAY_READ | each.flags & abi.PF_W
            permissions |= codes.MAY_EXECUTE * (each.flags & abi.PF_X)
            place = each.address, each.memory_size, each.offset, each.file_size
            self.notes.rows["segments"].append((name, permissions, *place))
            homes |= dict.fromkeys(each.outputs if each.type == abi.PT_LOAD else [], index)
        self.notes.rows["outputs"] = [
            (
                each.name,
                _contents(each),
                each.address,
                each.offset,
                each.size,
                each.alignment,
                homes.get(each, -1),
            )
            for each in layout.outputs
        ]


def _contents(section: Kind | OutputSection) -> int:
    if not section.flags & abi.SHF_ALLOC:
        return codes.NOT_LOADED
    if section.type == abi.SHT_NOBITS:
        return codes.ZEROS
    if section.flags & abi.SHF_EXECINSTR:
        return codes.CODE
    return codes.WRITABLE if section.flags & abi.SHF_WRITE else codes.READ_ONLY


def _ranks(program: Program) -> list[int]:
    """Files of intermediate code were loaded only in the trial link. Here they follow the others."""
    ranks = list(memoryview(program.files.rank))
    if trial := program.trial:
        now = rows_now(program, trial)
        compiled = [now[file] for file in memoryview(trial.files.loaded) if not ranks[now[file]]]
        for rank, file in enumerate(compiled, len(program.files.loaded) + 1):
            ranks[file] = rank
    return ranks


def _file_fates(program: Program) -> list[int]:
    """Members that were extracted for the optimizer's sake count as forced."""
    files, fates = program.files, []
    demanded = {each.start for each in files.sources if not each.state.as_needed}  # by any of its mentions
    columns = memoryview(files.input), memoryview(files.is_lazy), memoryview(files.type)
    for file, (rank, index, is_lazy, type) in enumerate(zip(_ranks(program), *columns, strict=True)):
        source = files.sources[index]
        if library := program.libraries.get(file):
            if library.is_needed:
                fates.append(codes.NAMED if source.start in demanded else codes.USED)
            else:
                fates.append(codes.INDIRECT if source.needed_by else codes.UNUSED)
        elif type == abi.ET_NONE and not source.archive and files.inputs.is_shared_object(source):
            fates.append(codes.REPEATED)
        elif not rank:
            fates.append(codes.NOT_EXTRACTED)
        elif is_lazy and files.rank[file]:
            fates.append(codes.EXTRACTED)
        elif source.archive or source.thin_archive or source.is_lazy:
            fates.append(codes.FORCED if type == abi.ET_REL or not files.rank[file] else codes.IGNORED)
        else:
            fates.append(codes.NAMED)
    return fates
