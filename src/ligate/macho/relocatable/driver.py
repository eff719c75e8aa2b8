"""The passes of a relocatable link, from the point where names are resolved."""

from ligate.core.buffers import align, column_of, ints_of
from ligate.core.columns import gather
from ligate.core.errors import LinkError
from ligate.core.output import OutputFile
from ligate.core.parts import render
from ligate.core.threads import Pool
from ligate.formats.macho import abi, unwind_info
from ligate.formats.macho.writing import SectionHeader, SegmentHeader, command, header
from ligate.macho import kinds
from ligate.macho.checks import check_duplicates
from ligate.macho.coalescing import merge_literals
from ligate.macho.commands import platform_commands
from ligate.macho.data_in_code import data_in_code
from ligate.macho.debug_map import debug_map
from ligate.macho.decoding import read_references
from ligate.macho.definitions import Boundaries, settle_aliases
from ligate.macho.exports import decide_exports
from ligate.macho.files import OBJECT, Files
from ligate.macho.folding import merge_pointer_literals
from ligate.macho.kinds import Kind
from ligate.macho.liveness import keep_everything
from ligate.macho.members import Members
from ligate.macho.outputs import DATA, FRAMES_FLAGS, TEXT, OutputSection
from ligate.macho.program import Program
from ligate.macho.reading import image_of
from ligate.macho.relocatable.encoding import Encoder, live_records
from ligate.macho.relocatable.naming import ObjectSymbols
from ligate.macho.resolution import ALIASING, Resolver
from ligate.macho.sections import Sections
from ligate.macho.settings import Settings
from ligate.macho.splitting import split_sections
from ligate.macho.symbol_table import choose_symbols
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.reading import read_unwinding
from ligate.macho.unwind.tables import FrameSection

ENTRY_LIMIT = 1 << 24  # what a relocation can name


def combine_objects(symbols: Symbols, resolver: Resolver, pool: Pool) -> None:
    settings = symbols.files.inputs.settings
    outputs = _Outputs(settings)
    atoms = split_sections(symbols, Sections(symbols.files, outputs.admit, pool), pool)
    settle_aliases(symbols, resolver.found(ALIASING), Boundaries(symbols))
    references = read_references(symbols, atoms, pool)
    program = Program(symbols, resolver, references, read_unwinding(symbols, atoms, pool))
    decide_exports(symbols, settings, pool)
    merge_literals(atoms, pool)
    merge_pointer_literals(references, program.unwinding, pool)
    keep_everything(atoms, pool)
    program.unwinding.drop_unused_lsdas(pool)
    check_duplicates(program)
    program.diagnostics.stop_on_errors()
    choose_symbols(symbols, atoms, settings, pool)
    result = _Object(program, outputs, pool)
    if settings.map_file:
        from ligate.macho.link_map import write_map

        write_map(program, result.sections, result.members, None, pool)
    if settings.initializers_are_errors:
        from ligate.macho.audits import forbid_initializers

        forbid_initializers(program, result.sections, result.members)
        program.diagnostics.stop_on_errors()
    result.write()


class _Outputs:
    """Sections keep their names and types. Merging and sorting them is for the final link."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.sections: dict[tuple[bytes, bytes], OutputSection] = {}

    def get(self, segment_name: bytes, name: bytes, flags: int) -> OutputSection:
        segment_name, name = self._settings.renamed_sections.get((segment_name, name), (segment_name, name))
        names = self._settings.renamed_segments.get(segment_name, segment_name), name
        output = self.sections.setdefault(names, OutputSection(len(self.sections), *names, flags))
        output.join_type(flags)
        output.flags |= flags & ~abi.SECTION_TYPE
        return output

    def admit(self, kind: Kind) -> None:
        if kind.cut != kinds.IGNORED:
            kind.output = self.get(kind.segment_name, kind.name, kind.flags).index


class _Object:
    def __init__(self, program: Program, outputs: _Outputs, pool: Pool) -> None:
        self.program, self.outputs, self.pool = program, outputs, pool
        files = program.files
        self.loaded = [file for file in files.of_kind(OBJECT) if files.is_loaded[file]]
        self.flags = min([files.flags[file] for file in self.loaded])
        self.symbols = ObjectSymbols(program.references, self.flags != 0)
        self.records, personalities = live_records(program.unwinding)
        self.frames = FrameSection(program.unwinding, column_of([]), True, pool)

        self.symbols.mark_tentative(False)
        self.members = Members(program.atoms, len(outputs.sections), -1, pool)
        self.symbols.mark_tentative(True)
        if lines := program.settings.order:
            from ligate.macho.ordering import rank_atoms

            self.members.put_first(rank_atoms(program.symbols, program.atoms, lines, pool)[0])
        self.stabs = debug_map(program, pool)
        self.symbols.number(personalities, self.stabs.count if self.stabs else 0, pool)
        if sum(self.symbols.counts) > ENTRY_LIMIT:
            raise LinkError("-r: the output would have more symbols than a relocation can name")
        self._measure()
        self._place()

    def _measure(self) -> None:
        for output in self.outputs.sections.values():
            output.members = range(*self.members.of(output.index))
            output.size, output.alignment, _ = self.members.place(output.members.start, output.members.stop)
            output.is_wanted = len(output.members) > 0
        for segment_name, name, _ in self.program.settings.created_sections:
            self.outputs.get(segment_name, name, 0).is_wanted = True
        self.compact = self._add(b"__LD", b"__compact_unwind", abi.S_ATTR_DEBUG, 3)
        self.compact.size = len(self.records) * unwind_info.COMPACT_SIZE
        self.eh_frame = self._add(TEXT, b"__eh_frame", FRAMES_FLAGS, 3)
        self.eh_frame.size = self.frames.size
        self.image_info = self._add(DATA, b"__objc_imageinfo", abi.S_ATTR_NO_DEAD_STRIP, 2)
        self.image_info.size = 8 if len(self.program.sections.with_role(kinds.IMAGE_INFO)) else 0

    def _add(self, segment_name: bytes, name: bytes, flags: int, alignment: int) -> OutputSection:
        output = OutputSection(len(self.outputs.sections), segment_name, name, flags)
        output.alignment = alignment
        if self.outputs.sections.setdefault((segment_name, name), output) is not output:
            raise LinkError(f"-r: only the linker can make the section {name.decode()}")
        return output

    def _place(self) -> None:
        """Sections of zeros come last, for they take no room in the file."""
        everything = list(self.outputs.sections.values())
        self.sections = sorted(
            [each for each in everything if each.is_listed], key=lambda each: each.is_zero_filled
        )
        if len(self.sections) > abi.MAX_SECT:
            raise LinkError(f"the output would have {len(self.sections)} sections, and Mach-O allows 255")
        self.segment = SegmentHeader(b"", abi.VM_PROT_READ | abi.VM_PROT_WRITE | abi.VM_PROT_EXECUTE)
        numbers = [0] * len(everything)
        for number, output in enumerate(self.sections, 1):
            output.realign(self.program.settings, self.program.diagnostics)
            output.address, numbers[output.index] = align(self.segment.size, 1 << output.alignment), number
            self.segment.size = output.address + output.size
            self.segment.file_size = self.segment.file_size if output.is_zero_filled else self.segment.size
        if self.segment.file_size >= 1 << 31:
            raise LinkError("-r: the output would exceed 2 GiB, which is the limit of relocations")
        bases = column_of([each.address for each in everything])
        self.members.locate(self.program.symbols, bases, memoryview(bytearray(numbers)), self.pool)
        self.numbers = gather(ints_of(numbers), self.program.sections.output)  # by input section

    def _encode(self, output: OutputSection) -> Encoder:
        encoder = Encoder(self.program.references, self.symbols, output.size)
        if output is self.compact:
            encoder.encode_compact_unwind(self.program.unwinding, self.records, self.numbers)
        elif output is self.eh_frame:
            self.frames.write(encoder.contents, output.address)
            encoder.encode_personalities(self.frames.personalities)
        elif output is self.image_info:
            from ligate.macho.objc import merge_image_info

            sections = self.program.sections
            memoryview(encoder.contents)[:] = merge_image_info(
                sections, list(sections.with_role(kinds.IMAGE_INFO))
            )
        else:
            encoder.encode_atoms(self.members, output.members.start, output.members.stop)
        return encoder

    def write(self) -> None:
        stored = [each for each in self.sections if not each.is_zero_filled]
        self.segment.offset = len(self._header(0, 0, 0, 0))
        pieces, end = [], align(self.segment.offset + self.segment.file_size, 8)
        for output, encoder in zip(stored, self.pool.map(self._encode, stored), strict=True):
            output.offset, relocations = self.segment.offset + output.address, encoder.relocations()
            output.relocation_count = len(relocations) // abi.RELOCATION_SIZE
            output.relocations = end if relocations else 0
            pieces += [(output.offset, memoryview(encoder.contents)), (end, relocations)]
            end += len(relocations)
        ranges = data_in_code(self.program.atoms, 0)
        entries, strings = self.symbols.contents(self.numbers)
        entries_at, strings_at = end + len(ranges), end + len(ranges) + len(entries)
        pieces += [(end, ranges), (entries_at, entries), (strings_at, strings)]
        size = align(len(strings) + (self.stabs.strings_size if self.stabs else 0), 8)
        if strings_at + size >= 1 << 32:
            raise LinkError("the output would exceed 4 GiB, which is Mach-O's limit")
        with OutputFile(self.program.settings.output, strings_at + size, executable=False) as file:
            file.write(0, self._header(len(ranges), entries_at, strings_at, size))
            for piece in pieces:
                file.write(*piece)
            if self.stabs:
                self.stabs.first, self.stabs.first_string = self.symbols.first_stab, len(strings)
                render(self.stabs.parts(entries_at, strings_at), file.write, self.pool)
            self.program.inputs.space.mapped_files.check()

    def _header(self, ranges_size: int, entries_at: int, strings_at: int, strings_size: int) -> bytes:
        settings, arch = self.program.settings, self.program.inputs.arch
        local, defined, undefined = self.symbols.counts
        groups = 0, local, local, defined, local + defined, undefined
        options = [*_linker_options(self.program.files), *settings.added_linker_options]
        sections: list[SectionHeader] = list(self.sections)
        commands = [
            self.segment.pack(sections),
            *platform_commands(settings),
            command(abi.LC_DATA_IN_CODE, "2I", entries_at - ranges_size, ranges_size),
            *(
                command(abi.LC_LINKER_OPTION, "I", len(words), tail=b"\0".join(words) + b"\0")
                for words in dict.fromkeys(map(tuple, options))
            ),
            command(abi.LC_SYMTAB, "4I", entries_at, sum(self.symbols.counts), strings_at, strings_size),
            command(abi.LC_DYSYMTAB, "6I48x", *groups),
        ]
        return header((arch.cpu_type, arch.cpu_subtype), abi.MH_OBJECT, self.flags, commands)


def _linker_options(files: Files) -> list[list[bytes]]:
    """They are left for the final link to obey."""
    options = []
    for file in files.rows_with(files.has_linker_options) if files.inputs.settings.auto_links else []:
        if files.is_loaded[file]:
            options += image_of(files, file).linker_options()
    return options
