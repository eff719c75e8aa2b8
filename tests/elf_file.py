"""A linker's output: run it, or inspect it through pyelftools, a reader that Ligate does not share."""

import io
import re
from dataclasses import dataclass
from functools import cached_property

from commands import run_command
from elftools.elf.descriptions import describe_reloc_type
from elftools.elf.elffile import ELFFile


@dataclass(frozen=True)
class Symbol:
    value: int
    size: int
    type: str
    binding: str
    visibility: str
    section: str  # A section's name, or SHN_UNDEF, SHN_ABS or SHN_COMMON.


class ElfFile:
    def __init__(self, path, directory, emulator=()):
        self.path = path
        self.directory = directory
        self.emulator = emulator
        self.bytes = path.read_bytes()
        self.elf = ELFFile(io.BytesIO(self.bytes))

    def __fspath__(self):
        return str(self.path)

    def __repr__(self):
        return f"ElfFile({self.path})"

    def run(self, *arguments, **env):
        """Run the program. It finds shared objects in the test's folder, unless `env` says otherwise."""
        env = {"LD_LIBRARY_PATH": str(self.directory), **env}
        if self.emulator:  # These are for the program's loader, and not for the emulator's.
            # Or else the host's cache can pair that loader with another build of the C library.
            env["LD_LIBRARY_PATH"] += f":{self.emulator[-1]}/lib"
            settings = [word for name, value in env.items() for word in ("-E", f"{name}={value}")]
            return run_command(self.directory, *self.emulator, *settings, str(self.path), *arguments)
        return run_command(self.directory, str(self.path), *arguments, env=env)

    def output(self, *arguments, **env):
        """Run the program, which must succeed, and return what it printed."""
        return self.run(*arguments, **env).check().stdout

    @cached_property
    def sections(self):
        return {section.name: section for section in self._section_list}

    @property
    def section_names(self):
        return [section.name for section in self._section_list]

    def segments(self, segment_type):
        return list(self.elf.iter_segments(segment_type))

    def segment_of(self, address):
        (segment,) = [each for each in self.segments("PT_LOAD") if covers(each, address)]
        return segment

    def read(self, address, size):
        segment = self.segment_of(address)
        offset = address - segment["p_vaddr"] + segment["p_offset"]
        return self.bytes[offset : offset + size]

    @cached_property
    def symbols(self):
        return self._symbol_table(".symtab")

    @cached_property
    def dynamic_symbols(self):
        return self._symbol_table(".dynsym")

    @property
    def exports(self):
        return {name for name, symbol in self.dynamic_symbols.items() if symbol.section != "SHN_UNDEF"}

    def tags(self, name):
        dynamic = self.sections.get(".dynamic")
        return list(dynamic.iter_tags(name)) if dynamic else []

    def tag_value(self, name):
        """The value of a dynamic tag, or zero without it."""
        tags = self.tags(name)
        return tags[0]["d_val"] if tags else 0

    @property
    def needed(self):
        return [tag.needed for tag in self.tags("DT_NEEDED")]

    @property
    def needed_versions(self):
        table = self.sections[".gnu.version_r"]
        return {file.name: {each.name for each in versions} for file, versions in table.iter_versions()}

    @cached_property
    def relocations(self):
        """(type without its R_MACHINE_ prefix, symbol name) of each dynamic relocation, in file order."""
        found = []
        for section in self._section_list:
            if section["sh_type"] not in ("SHT_RELA", "SHT_REL"):
                continue
            for relocation in section.iter_relocations():
                name = describe_reloc_type(relocation["r_info_type"], self.elf)
                if name == "R_AARCH64_TLS_DTPMOD32":  # pyelftools has an early draft's name for it
                    name = "IRELATIVE"
                index = relocation["r_info_sym"]
                symbol = self.sections[".dynsym"].get_symbol(index).name if index else ""
                found.append((re.sub("^R_(X86_64|386|AARCH64)_", "", name), symbol))
        return found

    def relocations_against(self, name):
        return [relocation for relocation, symbol in self.relocations if symbol == name]

    def notes(self, note_type):
        """The notes that a loader sees, which are those in PT_NOTE segments."""
        notes = [note for segment in self.segments("PT_NOTE") for note in segment.iter_notes()]
        return [note for note in notes if note["n_type"] == note_type]

    @cached_property
    def _section_list(self):
        return list(self.elf.iter_sections())

    def _symbol_table(self, name):
        table = self.sections.get(name)
        symbols = table.iter_symbols() if table else ()
        return {symbol.name.partition("@")[0]: self._symbol(symbol) for symbol in symbols if symbol.name}

    def _symbol(self, symbol):
        index = symbol["st_shndx"]
        return Symbol(
            symbol["st_value"],
            symbol["st_size"],
            symbol["st_info"]["type"],
            symbol["st_info"]["bind"],
            symbol["st_other"]["visibility"],
            index if isinstance(index, str) else self._section_list[index].name,
        )


def covers(segment, address):
    return segment["p_vaddr"] <= address < segment["p_vaddr"] + segment["p_memsz"]
