"""The passes that follow resolution under `-r`. Nothing gets an address, and nothing is merged."""

from ligate.core.buffers import new_column
from ligate.core.columns import rows_with
from ligate.core.cutting import Mergeable
from ligate.core.errors import LinkError
from ligate.core.merging import Pieces
from ligate.core.output import OutputFile
from ligate.core.parts import generated_parts, partial_writer, parts_of
from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.arch.base import Architecture
from ligate.elf.arrangement import Arrangement
from ligate.elf.categories import categorize_symbols
from ligate.elf.checks import Checks
from ligate.elf.frames import Frames
from ligate.elf.kept_relocations import KeptRelocations
from ligate.elf.outputs import OutputSection
from ligate.elf.program import Program
from ligate.elf.relocatable.groups import Groups
from ligate.elf.relocatable.object_file import Numbering, ObjectFile
from ligate.elf.relocatable.outline import Outline
from ligate.elf.relocations import Relocations
from ligate.elf.resolution import allocate_commons
from ligate.elf.rewriting import rewrite_sections
from ligate.elf.roles import assign_roles
from ligate.elf.searching import rows_in_section
from ligate.elf.shrinking import remove_garbage
from ligate.elf.synthetic.notes import ID_OFFSET, BuildId, Properties
from ligate.elf.synthetic.symbol_records import SymbolRecords
from ligate.elf.synthetic.symbol_table import SymbolTable
from ligate.elf.versions import keep_spelled_versions
from ligate.elf.writing import Image
from ligate.formats.elf import abi
from ligate.formats.elf.writing import Packer, SectionHeader, StringTable


def link_relocatable(program: Program, arch: Architecture, pool: Pool, clock: Stopwatch) -> None:
    symbols, sections, inputs = program.symbols, program.sections, program.files.inputs
    settings = inputs.settings
    for file in program.libraries:
        raise LinkError(f"{program.files.describe(file)}: a shared object cannot be linked with -r")
    allocate_commons(symbols, sections, place=settings.define_commons)
    for row in rows_in_section(symbols, sym.COMMON) if settings.common_type else []:
        if symbols.flags[row] & sym.TYPE != abi.STT_TLS:
            symbols.flags[row] = symbols.flags[row] & ~sym.TYPE | settings.common_type
    build_id = BuildId(settings.build_id)
    arrangement = Arrangement(program, arch, pool)
    id_section = _choose_sections(program, arch, arrangement, build_id, pool)
    rewrite_sections(sections, pool)
    if settings.gc_sections:
        if not inputs.wanted_symbols():
            raise LinkError("--gc-sections with -r needs a symbol to start from: use -e or -u")
        remove_garbage(program, Frames(sections, symbols, pool), pool, clock)
    clock.lap("classify sections")

    groups = Groups(sections, settings.keeps_groups)
    addresses = Addresses(symbols, sections, Pieces(inputs.space.data, Mergeable(0), sections.address, pool))
    outline = Outline(sections, groups, _run_script(arrangement, groups, addresses), pool)
    numbering = Numbering(outline, groups, sections, symbols)
    if script := arrangement.script:
        for position, scripted in enumerate(outline.scripted):
            scripted.index = numbering.header[position]
        script.definitions.store(script.evaluator.values)
    keep_spelled_versions(symbols)
    uses_gnu_extensions = categorize_symbols(symbols, sections, pool)
    addresses.place_symbols(numbering.section_symbol[:0], pool)
    records = SymbolRecords(addresses)
    records.header_indices = numbering.header
    symtab = SymbolTable(records, numbering.symbol_count, pool)
    indices = symtab.indices()
    kept = KeptRelocations(
        addresses, outline.members, numbering.section_symbol, new_column(outline.count), indices
    )
    relocations = Relocations(sections, symbols, arch, settings)
    checks = Checks(program, relocations)
    checks.check_definitions()
    body = ObjectFile(outline, groups, numbering, kept, relocations)
    if settings.map_file or settings.cross_references:
        from ligate.elf.link_map import write_map

        write_map(program, None, pool)
    clock.lap("lay out")

    packer = Packer(program.files.machine, program.files.elf.wide)
    image = Image(body.end)
    image.place(SectionHeader(b"", abi.SHT_PROGBITS), generated_parts(body.parts()), 0)
    tables = _append_symbol_tables(image, body, numbering, symtab, packer)
    os_abi = abi.ELFOSABI_GNU if uses_gnu_extensions else abi.ELFOSABI_NONE
    _append_headers(image, body, numbering.header_count, tables, indices, packer, os_abi)
    with OutputFile(settings.output, image.size, executable=False) as output:
        digests = image.write(output, build_id.hash, pool)
        checks.check_relocations()
        if build_id.hash and sections.output[id_section] >= 0:
            start = body.offset[sections.output[id_section]] + sections.offset[id_section]
            output.write(start + ID_OFFSET, build_id.combine(digests))
    clock.lap("write")


def _choose_sections(
    program: Program, arch: Architecture, arrangement: Arrangement, build_id: BuildId, pool: Pool
) -> int:
    """Keep what speaks to the next link, and of the synthetic sections only notes. Return the build id's."""
    sections, space = program.sections, program.files.inputs.space
    properties = Properties(sections, arch, program.files.inputs.settings).note
    notes = {b".note.gnu.property": properties, b".note.gnu.build-id": build_id.note}
    rows = {kind.stem: kind.first for kind in arrangement.kinds if kind.is_internal}
    for kind in arrangement.kinds:
        kind.traits &= ~sec.REVERSED
        if kind.stem == b".note.GNU-stack":
            is_overruled = program.files.inputs.settings.executable_stack is not None and not kind.is_internal
            kind.traits = 0 if is_overruled else sec.LIVE
        elif kind.traits & sec.SYNTHETIC:
            contents = notes.get(kind.stem, b"")
            kind.traits = sec.LIVE | sec.ROOT if contents else 0
            sections.type[kind.first] = abi.SHT_NOTE
            sections.start[kind.first], sections.size[kind.first] = space.add_bytes(contents), len(contents)
    assign_roles(sections, arrangement.kinds, pool)
    if arrangement.script:
        arrangement.script.keep_and_discard()
    for section in rows_with(sections.traits, sec.FRAMES):
        sections.alignment_log2[section] = 2  # more would leave gaps, which read as the end of .eh_frame
    return rows[b".note.gnu.build-id"]


def _run_script(
    arrangement: Arrangement, groups: Groups, addresses: Addresses
) -> dict[OutputSection, memoryview]:
    """The output sections that a linker script lays out, with their members."""
    if not arrangement.script:
        return {}
    groups.toggle_members()
    members = arrangement.group()
    arrangement.conclude(arrangement.lay_out(members, addresses))
    groups.toggle_members()
    anchors = {value.anchor for value in arrangement.script.evaluator.values.values()}
    rows = memoryview(members.rows)
    return {
        output: rows[output.members.start : output.members.stop]
        for output in members.outputs
        if output.size or output.has_members or output in anchors
    }


def _append_symbol_tables(
    image: Image, body: ObjectFile, numbering: Numbering, symtab: SymbolTable, packer: Packer
) -> list[SectionHeader]:
    size, first_index = symtab.entry_size, numbering.header_count
    symbols = SectionHeader(b".symtab", abi.SHT_SYMTAB, 0, packer.word_size, size)
    symbols.size, symbols.link, symbols.info = symtab.count * size, first_index + 1, symtab.local_count
    write_first = partial_writer(body.write_first_symbols, symtab.names_size)
    image.append(
        symbols, generated_parts([(size, (numbering.symbol_count - 1) * size, write_first), *symtab.parts()])
    )

    names = SectionHeader(b".strtab", abi.SHT_STRTAB)
    names.size = symtab.names_size + numbering.signature_names_size
    signatures = symtab.names_size, numbering.signature_names_size, body.write_signatures
    image.append(names, generated_parts([*symtab.name_parts(), signatures]))
    if first_index < abi.SHN_LORESERVE:
        return [symbols, names]

    def write_extended(out: memoryview) -> None:
        body.write_first_extended_indices(out)
        symtab.write_extended_indices(out)

    extended = SectionHeader(b".symtab_shndx", abi.SHT_SYMTAB_SHNDX, 0, 4, 4)
    extended.size, extended.link = 4 * symtab.count, first_index
    image.append(extended, generated_parts([(0, extended.size, write_extended)]))
    return [symbols, names, extended]


def _append_headers(
    image: Image,
    body: ObjectFile,
    first_table: int,
    tables: list[SectionHeader],
    indices: memoryview,
    packer: Packer,
    os_abi: int,
) -> None:
    names_header = SectionHeader(b".shstrtab", abi.SHT_STRTAB)
    tables = [*tables, names_header]
    names = StringTable()
    for name in [b".group", *(header.name for header in tables)]:
        names.add(name)
    fixed = bytes(names.contents)
    names_header.size = len(fixed) + body.names_size
    parts = [*parts_of([fixed]), (len(fixed), body.names_size, body.write_names)]
    image.append(names_header, generated_parts(parts))

    count = first_table + len(tables)
    null = packer.section_header(packer.null_header(count), 0)
    last = b"".join(packer.section_header(header, names.add(header.name)) for header in tables)
    table = SectionHeader(b"", abi.SHT_PROGBITS, 0, packer.word_size)
    table.size = count * len(null)
    middle = len(null), (first_table - 1) * len(null), partial_writer(body.write_headers, len(fixed), indices)
    image.append(table, generated_parts([middle]))
    image.add_bytes(table.offset, null)
    image.add_bytes(table.offset + first_table * len(null), last)
    image.add_bytes(0, packer.file_header(abi.ET_REL, 0, 0, table.offset, count, os_abi))
