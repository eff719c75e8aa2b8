"""The sections that the linker may make. Each has a placeholder in the linker's own object.

Being ordinary input sections, they are placed by the same rules as any other. One that is never given
contents stays empty, and an empty output section is left out.
"""

from ligate.elf import sections as sec
from ligate.elf.arch import Target
from ligate.elf.kinds import Kind
from ligate.elf.outputs import OutputSection
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.core.parts import Part, Writer

READ, WRITE, EXECUTE = abi.SHF_ALLOC, abi.SHF_ALLOC | abi.SHF_WRITE, abi.SHF_ALLOC | abi.SHF_EXECINSTR


def placeholders(target: Target) -> list[SectionHeader]:
    word = 8 if target.wide else 4
    symbol = 24 if word == 8 else 16
    rel_type, rel_size = (abi.SHT_RELA, 3 * word) if target.explicit_addends else (abi.SHT_REL, 2 * word)
    return [
        SectionHeader(b".interp", abi.SHT_PROGBITS, READ),
        SectionHeader(b".note.gnu.property", abi.SHT_NOTE, READ, word),
        SectionHeader(b".note.gnu.build-id", abi.SHT_NOTE, READ, 4),
        SectionHeader(b".note.package", abi.SHT_NOTE, READ, 4),
        SectionHeader(b".hash", abi.SHT_HASH, READ, word, 4),
        SectionHeader(b".gnu.hash", abi.SHT_GNU_HASH, READ, word, 0 if target.wide else 4),
        SectionHeader(b".dynsym", abi.SHT_DYNSYM, READ, word, symbol),
        SectionHeader(b".dynstr", abi.SHT_STRTAB, READ),
        SectionHeader(b".gnu.version", abi.SHT_GNU_VERSYM, READ, 2, 2),
        SectionHeader(b".gnu.version_d", abi.SHT_GNU_VERDEF, READ, word),
        SectionHeader(b".gnu.version_r", abi.SHT_GNU_VERNEED, READ, word),
        SectionHeader(target.relocation_prefix + b".dyn", rel_type, READ, word, rel_size),
        SectionHeader(b".relr.dyn", abi.SHT_RELR, READ, word, word),
        SectionHeader(target.relocation_prefix + b".plt", rel_type, READ, word, rel_size),
        SectionHeader(b".eh_frame_hdr", abi.SHT_PROGBITS, READ, 4),
        SectionHeader(b".eh_frame", abi.SHT_PROGBITS, READ, word),  # the PLT's records
        SectionHeader(b".plt", abi.SHT_PROGBITS, EXECUTE, 16, 16),
        SectionHeader(b".plt.sec", abi.SHT_PROGBITS, EXECUTE, 16, 16),
        SectionHeader(b".dynamic", abi.SHT_DYNAMIC, WRITE, word, 2 * word),
        SectionHeader(b".got", abi.SHT_PROGBITS, WRITE, word, word),
        SectionHeader(b".got.plt", abi.SHT_PROGBITS, WRITE, word, word),
        SectionHeader(b".bss.rel.ro", abi.SHT_NOBITS, WRITE),  # copies of libraries' constants
        SectionHeader(b".bss", abi.SHT_NOBITS, WRITE),  # and of their variables
        SectionHeader(b".symtab", abi.SHT_SYMTAB, 0, word, symbol),
        SectionHeader(b".symtab_shndx", abi.SHT_SYMTAB_SHNDX, 0, 4, 4),
        SectionHeader(b".strtab", abi.SHT_STRTAB),
    ]


class Catalog:
    """The placeholders, by name, and how to write those that have been given contents."""

    def __init__(self, sections: Sections, kinds: list[Kind]) -> None:
        self.sections = sections
        self.parts: dict[int, list[Part]] = {}  # by section
        self.has_packed_relocations = False
        self.needed_versions: dict[bytes, list[tuple[bytes, int]]] = {}  # by soname: names and indices
        self._links: dict[bytes, tuple[bytes, bytes | int]] = {}
        self.target: Target = sections.files.inputs.target
        self.rel_dyn, self.rel_plt = (self.target.relocation_prefix + name for name in (b".dyn", b".plt"))
        self._headers = {header.name: header for header in placeholders(self.target)}
        self.rows = {kind.stem: kind.first for kind in kinds if kind.is_internal}
        for kind in kinds:
            if kind.is_internal and kind.stem in self._headers:
                kind.type = self._headers[kind.stem].type

    def define(self, name: bytes, size: int, writer: "Writer") -> None:
        self.define_parts(name, size, [(0, size, writer)])

    def define_bytes(self, name: bytes, contents: bytes) -> None:
        self.define_later(name, len(contents), lambda: contents)

    def define_later(self, name: bytes, size: int, contents: "Callable[[], bytes]") -> None:
        def write(out: memoryview) -> None:
            out[:] = contents()

        self.define(name, size, write)

    def define_parts(self, name: bytes, size: int, parts: "list[Part]") -> None:
        """Give a section contents that threads can write a part at a time."""
        if not self.sections.traits[self.rows[name]] & sec.LIVE:
            return  # a script discarded it
        self.sections.size[self.rows[name]] = size
        self.parts[self.rows[name]] = [part for part in parts if part[1]]

    def link(self, name: bytes, link: bytes, info: bytes | int = 0) -> None:
        """Set `sh_link` and `sh_info`. A name stands for that section's index."""
        self._links[name] = link, info

    def address(self, name: bytes) -> int:
        return self.sections.address[self.rows[name]]

    def size(self, name: bytes) -> int:
        return self.sections.size[self.rows[name]]

    def entry_size(self, name: bytes) -> int:
        return self._headers[name].entry_size

    def complete_headers(self, outputs: list[OutputSection]) -> None:
        def output_of(name: bytes) -> OutputSection:
            return outputs[self.sections.output[self.rows[name]]]

        def index_of(name: bytes) -> int:
            return output_of(name).index if self.size(name) else 0

        for name, header in self._headers.items():
            is_table = header.type not in (abi.SHT_PROGBITS, abi.SHT_NOBITS)  # which a script may rename
            if self.size(name) and (
                output_of(name).name == name or (is_table and output_of(name).type == header.type)
            ):
                output = output_of(name)
                link, info = self._links.get(name, (b"", 0))
                output.entry_size = header.entry_size
                output.link = index_of(link) if link else 0
                output.info = index_of(info) if isinstance(info, bytes) else info
                output.flags |= abi.SHF_INFO_LINK if isinstance(info, bytes) else 0
