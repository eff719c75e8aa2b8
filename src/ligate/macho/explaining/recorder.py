"""`-explain`: record the decisions of a Mach-O link.

References are noted before anything is stripped, so that the record also shows what was dropped and who
referred to it, and relocations before branch islands redirect any.
"""

import os

from ligate.core.buffers import ints_of, new_bytes
from ligate.core.overwriting import refuse_overwriting
from ligate.core.threads import Pool
from ligate.explain.record import codes
from ligate.explain.record.drafting import Notes
from ligate.explain.record.storage import SIGNATURE
from ligate.formats.macho import abi
from ligate.macho import references as ref
from ligate.macho import symbols as sym
from ligate.macho.commands import Commands
from ligate.macho.explaining.copying import ROWS_PER_TASK, Copier
from ligate.macho.explaining.edges import Edges, loads_from_got
from ligate.macho.explaining.words import METHODS, RELOCATIONS
from ligate.macho.files import LIBRARY, OBJECT
from ligate.macho.identifying import Input
from ligate.macho.imports import Bindings
from ligate.macho.internal import LOADER_CACHE_SYMBOL
from ligate.macho.kinds import Kind
from ligate.macho.layout import Layout
from ligate.macho.liveness import Liveness
from ligate.macho.outputs import Outputs, OutputSection
from ligate.macho.program import Program
from ligate.macho.scanning import Scan
from ligate.macho.writing import relocation_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ligate.explain.record.drafting import Relocation
    from ligate.macho.writing import Patch

TYPES = {abi.MH_EXECUTE: "program", abi.MH_DYLIB: "shared library", abi.MH_BUNDLE: "bundle"}


class Recorder:
    def __init__(self, program: Program, outputs: Outputs, wanted: list[int], pool: Pool) -> None:
        """`wanted` are the symbols that options name."""
        files, settings, sections = program.files, program.settings, program.sections
        self.program, self.outputs, self.pool, self.settings = program, outputs, pool, settings
        refuse_overwriting(
            "-explain", settings.explain, [settings.output, *program.inputs.opened_paths], SIGNATURE
        )
        self.notes = Notes(files.data, files.count, program.atoms.count, program.symbols.count)
        self.copier = Copier(program, self.notes.draft)
        self.copier.copy_symbols(pool)
        self.edges = Edges(program, self.notes.draft)
        if settings.may_bind_lazily:  # stubs decide whether the loader's word stays, and no reference does
            self.notes.draft.node_fate[program.symbols.atom[LOADER_CACHE_SYMBOL]] = codes.EXEMPT

        draft, graph = self.notes.draft, Liveness(program.references, program.unwinding)
        draft.list_roots(graph, len(wanted), lambda: graph.roots(wanted, settings.keeps_exports))
        entry, flags = program.symbols.find(settings.entry_name), program.symbols.flags
        for root, row in enumerate(wanted):
            is_listed = flags[row] & sym.EXPORTED and settings.exported is not None
            draft.root_reason[root] = (
                codes.ENTRY if row == entry else codes.EXPORT if is_listed else codes.OPTION
            )
        self.edges.translate_roots(len(wanted), ints_of([_root_reason(kind) for kind in sections.kinds]))
        draft.list_edges(graph, pool)
        pool.over_groups(self.edges.translate_edges, draft.first_edge, 1 << 16)

    def note_relocations(self, scan: Scan) -> None:
        """For use once it is decided which atoms stay."""
        files, atoms, sections = self.program.files, self.program.atoms, self.program.sections
        self.pool.over_rows(self.copier.settle_nodes, atoms.count, ROWS_PER_TASK)
        data = files.inputs.space.data
        for file in sorted(files.of_kind(OBJECT), key=lambda file: _is_member(files.source(file))):
            for atom in range(*(sections.first_atom[sections.first[each]] for each in (file, file + 1))):
                if not self.notes.wants_samples:
                    return
                if atoms.is_live[atom] and atoms.first_reference[atom] < atoms.last_reference[atom]:
                    start = sections.start[atoms.section[atom]] + atoms.offset[atom]
                    self.notes.sample(
                        atom, data[start : start + atoms.size[atom]], self._relocations(atom, scan)
                    )

    def _relocations(self, atom: int, scan: Scan) -> "Iterator[Relocation]":
        atoms, references, width = self.program.atoms, self.program.references, 0
        prefix = "ARM64_RELOC_" if self.settings.is_arm64 else "X86_64_RELOC_"
        for row in range(atoms.first_reference[atom], atoms.last_reference[atom]):
            kind, target = references.kind[row], references.target[row]
            if kind in RELOCATIONS:
                name, width = prefix + RELOCATIONS[kind][0], RELOCATIONS[kind][1] or width
                edge, method = self.edges.edge_to(target, atom), self._method(atom, row, scan)
                yield references.offset[row], width, name.encode(), edge, references.addend_of(row), method

    def _method(self, atom: int, row: int, scan: Scan) -> bytes:
        kind, target = self.program.references.kind[row], self.program.references.target[row]
        flags = self.program.symbols.flags[target] if target >= 0 else sym.DEFINED
        if kind >= ref.GOT_RELATIVE:
            loads = kind < ref.GOT_LOAD or loads_from_got(scan, atom, row, kind, flags)
            return b"through the GOT" if loads else b"rewritten to do without the GOT"
        if kind in (ref.CALL_32, ref.CALL_26) and flags & sym.NEEDS_STUB:
            return b"through a stub"
        if kind == ref.POINTER and flags & sym.BOUND:
            return b"the loader looks up the symbol"
        if kind == ref.POINTER and self.settings.is_movable and not flags & sym.ABSOLUTE:
            return b"directly, and the loader adds the load address"
        return METHODS.get(kind, b"directly")

    def write(self, commands: Commands, patches: "list[Patch]") -> None:
        notes, settings, layout = self.notes, self.settings, commands.layout
        self.pool.over_rows(self.copier.locate_symbols, len(notes.draft.origin), 1 << 16)
        self._note_decisions(commands.linkedit.bindings)
        self._note_layout(layout)
        self._note_samples(commands, patches)
        notes.columns |= {"nodes.output": self.copier.output, "nodes.address": self.program.atoms.address}
        notes.facts["entry"] = f"{commands.address(settings.entry_name):#x}" if settings.is_executable else ""
        notes.facts["size"] = str(layout.linkedit.offset + layout.linkedit.file_size)
        notes.write(settings.explain, self.pool)

    def write_failure(self) -> None:
        self.pool.over_rows(self.copier.settle_nodes, self.program.atoms.count, ROWS_PER_TASK)
        self._note_decisions(Bindings(self.program.symbols, self.settings, self.pool))
        self.notes.write_failure(self.settings.explain, self.pool)

    def _note_decisions(self, bindings: Bindings) -> None:
        """What is known without a layout."""
        notes, inputs = self.notes, self.program.inputs
        inputs.recorder = None  # no failure is left to record
        self._note_files(bindings)
        for kind in self.program.sections.kinds:
            is_linked = kind.output >= 0
            contents = self._contents(self.outputs.sections[kind.output]) if is_linked else codes.NOT_LOADED
            notes.rows["kinds"].append((kind.segment_name + b"," + kind.name, contents))
        notes.columns |= {
            "nodes.file": self.copier.file,
            "nodes.kind": self.copier.kind,
            "nodes.size": self.program.atoms.size,
            "nodes.alignment": self.copier.alignment,
        }
        notes.facts |= {
            "format": "Mach-O",
            "architecture": inputs.arch.name,
            "output": self.settings.output,
            "type": TYPES[self.settings.file_type],
            "collects": "yes" if self.settings.dead_strips else "no",
        }

    def _note_samples(self, commands: Commands, patches: "list[Patch]") -> None:
        layout, atoms = commands.layout, self.program.atoms
        applier, patches = relocation_steps(commands, patches)

        def relocated(atom: int) -> bytes:
            out, member = new_bytes(atoms.size[atom]), self.copier.member[atom]
            applier.write(out, member, member + 1, layout.members.offset[member])
            for patch in patches:
                patch(out, atoms.address[atom])
            return bytes(out)

        self.notes.finish_samples(relocated)

    def _note_layout(self, layout: Layout) -> None:
        rows, homes = self.notes.rows, {}
        for index, each in enumerate(layout.segments):
            rows["segments"].append(
                (each.name, each.protection, each.address, each.size, each.offset, each.file_size)
            )
            homes.update(dict.fromkeys(each.sections, index))
        outputs = list(dict.fromkeys([*layout.sections, *layout.outputs.sections]))
        for index, output in enumerate(outputs):
            name, contents = output.segment_name + b"," + output.name, self._contents(output)
            place = output.address, output.offset, output.size, 1 << output.alignment
            rows["outputs"].append((name, contents, *place, homes.get(output, -1)))
            self.copier.locate_members(layout.members, output.members.start, output.members.stop, index)

    def _contents(self, output: OutputSection) -> int:
        if output.is_zero_filled:
            return codes.ZEROS
        if output.flags & abi.S_ATTR_PURE_INSTRUCTIONS:
            return codes.CODE
        is_writable = self.outputs.protections(output.segment_name)[1] & abi.VM_PROT_WRITE
        return codes.WRITABLE if is_writable else codes.READ_ONLY

    def _note_files(self, bindings: Bindings) -> None:
        files, notes, extractions = self.program.files, self.notes, self.program.inputs.extractions
        recorded, rank = {file for file, _ in bindings.libraries}, 0
        for file in range(files.count):
            is_loaded, name, is_compiled = files.is_loaded[file] != 0, b"", False
            reason = extractions.get(file) if is_loaded and files.kind[file] == OBJECT else None
            if files.kind[file] == LIBRARY:
                library = files.library(file)
                input = notes.input(library, library.path, codes.SHARED_LIBRARY)
                if file in recorded or library.is_bundle_loader:
                    fate = codes.USED if library.is_optional and not library.is_bundle_loader else codes.NAMED
                else:
                    fate = codes.INDIRECT if library.is_indirect else codes.UNUSED
            else:
                source, member = files.source(file), files.member[file]
                input = notes.input(
                    source.thin_archive or source, source.thin_archive or source.path, _kind(source)
                )
                name = source.archive.name(member) if source.archive else os.fsencode(source.path)
                name = name if _is_member(source) else b""
                fate = codes.EXTRACTED if reason else _fate(source, is_loaded, files.kind[file])
                start = source.archive.start[member] if source.archive else source.start
                is_compiled = is_loaded and files.start[file] != start  # a stand-in has taken its place
            rank += is_loaded
            facts = name, fate, is_compiled, rank * is_loaded, *(reason or (b"", -1))
            notes.rows["files"].append((input, *facts, notes.draft.mention_count[file]))


def _is_member(source: Input) -> bool:
    return bool(source.archive or source.thin_archive)


def _kind(source: Input) -> int:
    if source.is_temporary:
        return codes.OPTIMIZER if source.path.endswith("lto.o") else codes.LINKER
    return codes.ARCHIVE if _is_member(source) else codes.OBJECT


def _fate(source: Input, is_loaded: bool, kind: int) -> int:
    if kind != OBJECT:
        return codes.IGNORED
    if not is_loaded:
        return codes.NOT_EXTRACTED
    return codes.FORCED if _is_member(source) else codes.NAMED


def _root_reason(kind: Kind) -> int:
    """Why the atoms of a kind are roots, if they are."""
    if kind.type in (abi.S_MOD_INIT_FUNC_POINTERS, abi.S_MOD_TERM_FUNC_POINTERS):
        return codes.INITIALIZER
    is_for_runtime = kind.name.startswith((b"__objc_", b"__swift", b"__interpose"))
    return codes.RUNTIME if is_for_runtime or kind.type == abi.S_INTERPOSING else codes.RETAINED
