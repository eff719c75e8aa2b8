"""From a laid-out program to the file."""

from ligate.core.output import OutputFile
from ligate.core.threads import Pool
from ligate.elf.applying import Applier
from ligate.elf.layout import Layout
from ligate.elf.members import Members
from ligate.elf.synthetic.tables import Tables
from ligate.elf.writing import Image
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ligate.elf.writing import Extra


def write_output(
    layout: Layout,
    members: Members,
    tables: Tables,
    entry: int,
    pool: Pool,
    check: "Callable[[], None]",
    extras: "Sequence[Extra]" = (),
) -> None:
    """`check` raises if relocation met errors, and so keeps the file from replacing the old one.

    `extras` follow the layout's sections, in order. Their parts' offsets count from the section's start.
    """
    settings = tables.settings
    applier = Applier(tables.relocations, tables.addresses, members.rows)
    image = Image(layout, tables.catalog, applier, tables.arch.code_padding)
    for header, parts in extras:
        image.append(header, parts)
    file_type = abi.ET_DYN if settings.pic else abi.ET_EXEC
    os_abi = abi.ELFOSABI_GNU if tables.uses_gnu_extensions else abi.ELFOSABI_NONE
    image.add_headers(tables.packer, file_type, entry, os_abi)
    with OutputFile(settings.output, image.size, executable=True) as file:
        image.write(file, tables.build_id, pool)
        check()
