"""From a laid-out program to the file."""

from ligate.core.errors import LinkError
from ligate.core.output import OutputFile, is_stream
from ligate.core.parts import generated_parts
from ligate.core.threads import Pool
from ligate.elf.applying import Applier
from ligate.elf.layout import Layout
from ligate.elf.members import Members
from ligate.elf.runs import Runs
from ligate.elf.settings import Settings
from ligate.elf.synthetic.notes import ID_OFFSET
from ligate.elf.synthetic.tables import Tables
from ligate.elf.writing import (
    Headers,
    Image,
    elf_image,
    gather_contents,
    raw_image,
    releases,
    stored_in,
)
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ligate.elf.writing import Extra


def refuse_impossible_output(settings: Settings, own_format: str) -> None:
    if settings.output_format not in ("", "binary", "elf", own_format):
        raise LinkError(f"--oformat {settings.output_format}: this link makes {own_format}")
    exclusive = {
        "--oformat binary": settings.output_format == "binary",
        "-z nosectionheader": not settings.section_headers and settings.output_format != "binary",
        "--separate-debug-file": settings.separate_debug_file is not None,
        "-r" if settings.relocatable else "--emit-relocs": settings.relocatable or settings.emit_relocations,
    }
    given = [option for option, is_given in exclusive.items() if is_given]
    if len(given) > 1:
        raise LinkError(f"{given[0]} cannot be used with {given[1]}")
    if settings.explain and settings.relocatable:
        raise LinkError("--explain cannot be used with -r\n>>> give it to the link that uses this output")


def write_output(
    layout: Layout,
    members: Members,
    tables: Tables,
    entry: int,
    pool: Pool,
    check: "Callable[[], None]",
    extras: "Sequence[Extra]" = (),
    record: "Callable[[int], None] | None" = None,
    inspect: "Callable[[list[OutputFile]], None] | None" = None,
) -> None:
    """`check` raises if relocation met errors, and so keeps the file from replacing the old one.

    `extras` follow the layout's sections, in order. Their parts' offsets count from the section's start.
    `record` is called after `check`, with the size of the file, and can also raise.
    `inspect` sees a lone ELF file when it is complete, and not yet under its name.
    """
    settings = tables.settings

    def write(images: dict[str, Image], finish: "Callable[[list[OutputFile]], None] | None" = None) -> None:
        def conclude() -> None:
            check()
            if record:
                record(images[settings.output].size)

        _write_files(images, layout, tables, pool, conclude, finish)

    applier = Applier(tables.relocations, tables.addresses, members.rows)
    runs = Runs(members.sections, members.rows, applier)
    contents = gather_contents(layout, tables.catalog, runs, tables.arch.code_padding)
    contents |= {header: generated_parts(parts) for header, parts in extras}
    if settings.output_format == "binary":
        write({settings.output: raw_image(layout, contents)})
        return

    if settings.gdb_index:
        from ligate.elf.debug.gdb_index import add_gdb_index

        add_gdb_index(contents, tables.program, members, pool)
    if settings.compression_rules:
        from ligate.elf.debug.compression import compress_sections

        compress_sections(contents, settings.compression_rules, tables.packer, tables.program.files, pool)

    file_type = abi.ET_DYN if settings.pic else abi.ET_EXEC
    os_abi = abi.ELFOSABI_GNU if tables.uses_gnu_extensions else abi.ELFOSABI_NONE
    headers = Headers(tables.packer, file_type, entry, os_abi)
    if settings.separate_debug_file is None or (
        not settings.separate_debug_file and is_stream(settings.output)
    ):
        image = elf_image(layout, contents, headers, settings.section_headers)
        write({settings.output: image}, inspect)
    else:
        from ligate.elf.debug.separation import Separation

        pair = Separation(layout, contents, headers, settings)
        write(pair.images, pair.link)


def _write_files(
    images: dict[str, Image],
    layout: Layout,
    tables: Tables,
    pool: Pool,
    check: "Callable[[], None]",
    finish: "Callable[[list[OutputFile]], None] | None" = None,
) -> None:
    """Write the program and any companion, under one build id. None appears unless all are whole."""
    files: list[OutputFile] = []
    digests: list[bytes] = []

    def write(remaining: list[str]) -> None:
        if remaining:
            image = images[remaining[0]]
            inputs = tables.program.files.inputs
            is_last_use = len(remaining) == 1 and not (tables.settings.explain or inputs.session)
            chores = releases(tables.program.files) if is_last_use else []
            with OutputFile(remaining[0], image.size, executable=not files) as file:
                files.append(file)
                digests.extend(image.write(file, tables.build_id.hash, pool, chores))
                write(remaining[1:])
            return
        check()
        if tables.build_id.hash:
            _write_build_id(tables.build_id.combine(digests), files, images, layout, tables)
        if finish:
            finish(files)

    write(list(images))


def _write_build_id(
    identity: bytes, files: list[OutputFile], images: dict[str, Image], layout: Layout, tables: Tables
) -> None:
    note = tables.catalog.rows[b".note.gnu.build-id"]
    home = stored_in(layout, tables.catalog, note)
    for file in files:
        if home in (offsets := images[file.path].offsets):
            file.write(offsets[home] + tables.catalog.sections.offset[note] + ID_OFFSET, identity)
