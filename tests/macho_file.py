"""What a Mach-O file holds, as LLVM's tools report it. Nothing here uses Ligate's own readers."""

import bisect
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from commands import run_command
from mac_runtime import runtime_root
from macho_listings import (
    library_name,
    parse_chains,
    parse_commands,
    parse_exports,
    parse_opcodes,
    parse_symbols,
    parse_unwind_info,
)

LIGATE = str(Path(sys.executable).with_name("ligate"))
DEPENDENT_KINDS = {
    "LC_LOAD_DYLIB": "load",
    "LC_LOAD_WEAK_DYLIB": "weak",
    "LC_REEXPORT_DYLIB": "reexport",
    "LC_LOAD_UPWARD_DYLIB": "upward",
}
LITERAL_SIZES = {"S_4BYTE_LITERALS": 4, "S_8BYTE_LITERALS": 8, "S_16BYTE_LITERALS": 16}


@dataclass(frozen=True)
class Dependent:
    kind: str  # load, weak, reexport or upward.
    path: str
    current_version: str
    compatibility_version: str


class MachOFile:
    """Each table is read when first asked for. The object can stand for its path in a command."""

    def __init__(self, path, directory, messages=""):
        self.path = path
        self.directory = directory
        self.messages = messages  # What the linker printed.

    def __fspath__(self):
        return str(self.path)

    def __repr__(self):
        return self.path.name

    def run(self, *arguments, **env):
        return run_command(self.directory, LIGATE, "dyld", str(self.path), *arguments, env=env)

    def check_run(self, stdout="", status=0, arguments=()):
        """The test programs check themselves, and say so by their status."""
        # Only an image that unwinds needs the C++ runtime, which takes seconds to build.
        unwinds = b"/libc++" in self.data or b"__Unwind_" in self.data
        runtime = {"DYLD_ROOT_PATH": str(runtime_root(self.header.cpu.lower()))} if unwinds else {}
        result = self.run(*arguments, **runtime)
        assert (result.status, result.stdout) == (status, stdout), result

    def objdump(self, *options):
        return run_command(self.directory, "llvm-objdump-19", "--macho", *options, self.path).check().stdout

    @cached_property
    def data(self):
        return self.path.read_bytes()

    # The header and load commands

    @cached_property
    def _headers(self):
        return parse_commands(self.objdump("--private-headers"))

    @property
    def header(self):
        return self._headers.header

    @property
    def load_commands(self):
        """Each is a dict of llvm-objdump's fields: `{"cmd": "LC_MAIN", "entryoff": 16256, ...}`."""
        return self._headers.commands

    def commands(self, name):
        return [command for command in self.load_commands if command["cmd"] == name]

    def command(self, name):
        (command,) = self.commands(name)
        return command

    @property
    def segments(self):
        return {command["segname"]: command for command in self.commands("LC_SEGMENT_64")}

    @cached_property
    def sections(self):
        """By name, as "__TEXT,__text"."""
        return {section.name: section for section in self._headers.sections}

    @cached_property
    def dependents(self):
        return [
            Dependent(kind, each["name"], each["current version"], each["compatibility version"])
            for each in self.load_commands
            if (kind := DEPENDENT_KINDS.get(each["cmd"]))
        ]

    @property
    def libraries(self):
        """The dependents' short names, in order: `["libc++", "libSystem"]`."""
        return [library_name(dependent.path) for dependent in self.dependents]

    @property
    def base(self):
        return self.segments["__TEXT"]["vmaddr"]

    # Symbols

    @cached_property
    def symbol_table(self):
        """Every entry in the file's order, debugging ones included."""
        listing = run_command(self.directory, "llvm-nm-19", "-a", "-p", "-x", self.path).check().stdout
        return parse_symbols(listing, self._headers.sections, self.libraries, self.header)

    @cached_property
    def symbols(self):
        """The defined symbols, local or not, by name."""
        return {each.name: each for each in self.symbol_table if each.kind in ("section", "absolute")}

    @cached_property
    def undefined(self):
        return {each.name: each for each in self.symbol_table if each.kind == "undefined"}

    @property
    def imports(self):
        """An undefined symbol's name -> the short name of its library, or where else dyld looks."""
        return {name: symbol.library for name, symbol in self.undefined.items()}

    @property
    def stabs(self):
        return [symbol for symbol in self.symbol_table if symbol.kind.startswith("N_")]

    @cached_property
    def exports(self):
        places = [each["dataoff"] for each in self.commands("LC_DYLD_EXPORTS_TRIE")]
        places += [each["export_off"] for each in self.commands("LC_DYLD_INFO_ONLY")]
        if any(self.data[place : place + 2] == b"\0\0" for place in places):
            return {}  # LLVM 19 rejects the bare root that ld64 writes for no exports.
        return parse_exports(self.objdump("--exports-trie"), self.base)

    def address(self, name):
        return self.symbols[name].address

    @cached_property
    def indirect_symbols(self):
        """The address of a stub or pointer slot -> its symbol's name, or LOCAL."""
        rows = re.findall(r"^0x(\w+) +(?:\d+ )?(.*)$", self.objdump("--indirect-symbols"), re.M)
        return {int(address, 16): name for address, name in rows}

    @cached_property
    def function_starts(self):
        return [int(word, 16) for word in self.objdump("--function-starts").split()[1:]]

    # Contents

    def section_at(self, address):
        """The section that holds an address, or that ends at it."""
        index = bisect.bisect_right(self._sections_by_address, address, key=attrgetter("address"))
        section = self._sections_by_address[index - 1] if index else None
        return section if section and address <= section.address + section.size else None

    @cached_property
    def _sections_by_address(self):
        return sorted(self._headers.sections, key=attrgetter("address", "size"))

    def contents(self, section):
        section = self.sections[section]
        return self.read(section.address, section.size) if section.size else b""

    def read(self, address, size):
        section = self.section_at(address)
        if "ZEROFILL" in section.type:
            return bytes(size)
        offset = section.offset + address - section.address
        return self.data[offset : offset + size]

    def integer(self, address, size=8, signed=False):
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def string(self, address):
        section = self.section_at(address)
        offset = section.offset + address - section.address
        return self.data[offset : self.data.index(0, offset)].decode(errors="backslashreplace")

    def calls(self, function):
        """What a function calls or jumps to directly, outside itself, in order."""
        listing = self.objdump(
            "-d", "--dis-symname", function, "--no-symbolic-operands", "--no-show-raw-insn"
        )
        found = re.findall(r"\t(?:bl?|callq|jmp)\t0x(\w+)", listing)
        targets = (self.describe(int(address, 16)) for address in found)
        return [target for target in targets if not target.startswith(f"{function}+")]

    def in_order(self, *names):
        """The names, sorted by address."""
        return sorted(names, key=self.address)

    @cached_property
    def _labels(self):
        """A section's name -> its symbols' addresses in order, and one name for each."""
        best = {}
        for symbol in sorted(self.symbol_table, key=lambda each: (each.scope != "global", each.name)):
            if symbol.kind == "section" and not symbol.name.startswith(("l", "L", "__mh_")):
                best.setdefault(symbol.section, {}).setdefault(symbol.address, symbol.name)
        return {section: (sorted(names), names) for section, names in best.items()}

    def describe(self, address):
        """A name for an address that does not depend on the layout: `_table+8`, `"text"`, `stub _puts`."""
        section = self.section_at(address)
        if address == self.base or not section:
            return f"header{address - self.base:+}".removesuffix("+0")
        if address == section.address + section.size:
            return f"end of {section.name}"
        if section.type == "S_CSTRING_LITERALS":
            return f'"{self.string(address)}"'
        if size := LITERAL_SIZES.get(section.type):
            return f"literal {self.read(address, size).hex()}"
        if section.type == "S_SYMBOL_STUBS":
            return f"stub {self.indirect_symbols[address]}"
        addresses, names = self._labels.get(section.name, ((), {}))
        if index := bisect.bisect_right(addresses, address):
            start = addresses[index - 1]
            return f"{names[start]}{address - start:+}".removesuffix("+0")
        return section.name

    # Fixups and unwinding

    @cached_property
    def fixups(self):
        """Every pointer that dyld writes, by address, in either encoding."""
        for command in self.commands("LC_DYLD_CHAINED_FIXUPS"):
            return parse_chains(self.objdump("--dyld-info"), self.data[command["dataoff"] :])
        tables = "--rebase", "--bind", "--lazy-bind", "--weak-bind"
        listing = self.objdump(*tables)
        if strong := re.findall(r"^ +strong +(.*)$", listing, re.M):
            listing = self._without_overrides(strong).objdump(*tables)
        return parse_opcodes(listing, self.integer)

    def _without_overrides(self, names):
        """A copy with no BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION, after which LLVM 19 misplaces weak binds."""
        info = self.command("LC_DYLD_INFO_ONLY")
        start, end = info["weak_bind_off"], info["weak_bind_off"] + info["weak_bind_size"]
        table = self.data[start:end]
        for name in names:
            table = table.replace(b"\x48%s\0" % name.encode(), b"\x40%s\0" % name.encode())
        copy = self.path.with_name(f"{self.path.name}.plain")
        copy.write_bytes(self.data[:start] + table + self.data[end:])
        return MachOFile(copy, self.directory)

    def target(self, address):
        """What the pointer at an address will hold: `_table+8`, `_puts from libSystem`, `weak _f`."""
        fixup = self.fixups.get(address)
        if not fixup:
            return None
        if not fixup.symbol:
            top_byte = f" | {fixup.value >> 56:#x} << 56" if fixup.value >> 56 else ""
            return self.describe(fixup.value % (1 << 56)) + top_byte
        name = f"{fixup.symbol}{fixup.addend:+}".removesuffix("+0")
        text = f"weak {name}" if fixup.coalesced else f"{name} from {fixup.library}"
        return text + " (weak import)" * fixup.weak_import

    def pointer(self, name, offset=0):
        return self.target(self.address(name) + offset)

    def targets(self, *sections):
        """The targets of the pointers in some sections, or in all, in order."""
        places = sorted(self.fixups)
        return [self.target(at) for at in places if not sections or self.section_at(at).name in sections]

    @property
    def initializers(self):
        if "__TEXT,__init_offsets" not in self.sections:
            return self.targets("__DATA_CONST,__mod_init_func", "__DATA,__mod_init_func")
        section = self.sections["__TEXT,__init_offsets"]
        places = range(section.address, section.address + section.size, 4)
        return [self.describe(self.base + self.integer(place, 4)) for place in places]

    @cached_property
    def unwind_table(self):
        """The rows of __unwind_info in order. The last only marks the end."""
        if "__TEXT,__unwind_info" not in self.sections:
            return []
        return parse_unwind_info(self.objdump("--unwind-info"), self.base)

    @cached_property
    def frame_descriptions(self):
        """The offset of each FDE in __eh_frame -> the function that it starts at."""
        listing = self.objdump("--dwarf=frames") if "__TEXT,__eh_frame" in self.sections else ""
        found = re.findall(r"^(\w+) \w+ \w+ FDE cie=\w+ pc=(\w+)\.", listing, re.M)
        return {int(offset, 16): self.describe(int(start, 16)) for offset, start in found}

    def unwind(self, function):
        """The row that an unwinder finds for a function's name or an address, if any."""
        address = self.address(function) if isinstance(function, str) else function
        index = bisect.bisect_right(self.unwind_table, address, key=attrgetter("address"))
        return self.unwind_table[index - 1] if 0 < index < len(self.unwind_table) else None
