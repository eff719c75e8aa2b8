"""The parts of a Mach-O file."""

from ligate.formats.macho import abi
from ligate.formats.macho.image import DEPENDENT_COMMANDS, MachO, Section, version_text
from ligate.tools import macho_tables
from ligate.tools.inputs import check_architecture
from ligate.tools.listing import SIGNED, UPPER_HEX, Listing, number
from ligate.tools.macho_symbols import Entry, MachOSymbols, is_debugging
from ligate.tools.macho_tables import Fixup, FixupRows, RelocationEntry, library_names, write_exports
from ligate.tools.objdump.common import Dump
from ligate.tools.running import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.inputs import Input
    from ligate.tools.objdump.options import Settings
    from ligate.tools.running import Run

FORMAT_NAMES = {
    abi.CPU_TYPE_X86_64: "64-bit x86-64",
    abi.CPU_TYPE_X86: "32-bit i386",
    abi.CPU_TYPE_ARM64: "arm64",
    abi.CPU_TYPE_ARM64_32: "arm64 (ilp32)",
    abi.CPU_TYPE_ARM: "arm",
}
SHORT_TYPES = {
    abi.CPU_TYPE_X86_64: b"UNSIGND SIGNED BRANCH GOT_LD GOT SUB SIGNED1 SIGNED2 SIGNED4 TLV",
    abi.CPU_TYPE_ARM64: b"UNSIGND SUB BR26 PAGE21 PAGOF12 GOTLDP GOTLDPOF PTRTGOT TLVLDP TLVLDPOF ADDEND",
}
X86_SUFFIXES = {  # without and with r_pcrel
    abi.X86_64_RELOC_GOT_LOAD: (b"@GOT", b"@GOTPCREL"),
    abi.X86_64_RELOC_GOT: (b"@GOT", b"@GOTPCREL"),
    abi.X86_64_RELOC_TLV: (b"@TLV", b"@TLVP"),
    abi.X86_64_RELOC_SIGNED_1: (b"-1", b"-1"),
    abi.X86_64_RELOC_SIGNED_2: (b"-2", b"-2"),
    abi.X86_64_RELOC_SIGNED_4: (b"-4", b"-4"),
}
LIBRARY_NOTES = {
    abi.LC_LOAD_WEAK_DYLIB: ", weak",
    abi.LC_REEXPORT_DYLIB: ", reexport",
    abi.LC_LOAD_UPWARD_DYLIB: ", upward",
    abi.LC_LAZY_LOAD_DYLIB: ", lazy",
}
ADDRESS, ADDEND = number(UPPER_HEX, 0, 8), number(SIGNED, 1, 8)


class MachODump(Dump):
    def __init__(self, run: "Run", source: "Input", settings: "Settings", as_otool: bool) -> None:
        super().__init__(run, source, settings)
        self.as_otool = as_otool
        self.image = image = MachO(source.data)
        check_architecture(image.architecture, settings.architectures)
        unknown = f"{64 if image.wide else 32}-bit unknown"
        self.format_name = "mach-o " + FORMAT_NAMES.get(image.cpu_type, unknown)
        self.digits = 16 if image.wide else 8
        self._symbols: MachOSymbols | None = None

    def _sections(self) -> list[Section]:
        return [
            each for each in self.image.sections if self.settings.wants_section(each.name, each.segment_name)
        ]

    def _symbol_name(self, index: int) -> bytes:
        self._symbols = self._symbols or MachOSymbols(self.image, self.run.pool)
        self.image.require(index < self._symbols.columns.count, "damaged: a symbol index is too large")
        return self._symbols.columns.names.text(index)

    def _section(self, number: int) -> Section:
        self.image.require(0 < number <= len(self.image.sections), "damaged: a section index is too large")
        return self.image.sections[number - 1]

    def show_file_headers(self) -> None:
        main = self.image.find(abi.LC_MAIN)
        entry = self.image.base_address() + self.image.fields(main, "Q")[0] if main else 0
        self.write_start(self.image.architecture, entry)

    def show_private_header(self) -> None:
        from ligate.tools.objdump.load_commands import header_lines

        self.run.print("\n".join(header_lines(self.image)))

    def show_private_headers(self) -> None:
        from ligate.tools.objdump.load_commands import command_lines

        self.show_private_header()
        for line in command_lines(self.image):
            self.run.print(line)

    def show_section_headers(self) -> None:
        wanted = set(self._sections())
        numbered = ((index, each) for index, each in enumerate(self.image.sections) if each in wanted)
        self.write_sections(
            [(index, each.name, each.size, (each.address,), _words(each)) for index, each in numbered]
        )

    def show_full_contents(self) -> None:
        for each in self._sections():
            if each.size:
                contents = None if b"BSS" in _words(each) else self.image.contents(each)
                if each.type == abi.S_THREAD_LOCAL_ZEROFILL:  # llvm-objdump takes its offset for a real one
                    contents = self.image.data[each.offset : each.offset + each.size]
                self.write_contents(each.segment_name + b"," + each.name, each.address, each.size, contents)

    def show_syms(self) -> None:
        self.run.print("\nSYMBOL TABLE:")
        symbols = MachOSymbols(self.image, self.run.pool)
        names, values = symbols.columns.names, symbols.columns.value
        self.demangle(names, symbols.rows, is_macho=True)
        listing = Listing(
            symbols.rows, symbols.shapes, list(map(self._template, symbols.samples)), names, values, values
        )
        self.run.write_rows(listing.put, listing.count)

    def _template(self, entry: Entry) -> list[bytes | int]:
        section, is_absolute = None if entry.is_debugging else entry.section, entry.kind == abi.N_ABS
        scope = " " if entry.is_weak or not (section or is_absolute) else "g" if entry.is_external else "l"
        kind = " " if entry.kind != abi.N_SECT or not section else "F" if b"TEXT" in _words(section) else "O"
        flags = f"{scope}{'w' if entry.is_weak else ' '}   {'d' if entry.is_debugging else ' '}{kind}"
        place = (
            b"*ABS*" if is_absolute else section.segment_name + b"," + section.name if section else b"*UND*"
        )
        if entry.is_common:
            place = b"*COM*\t%0*x" % (self.digits, 1 << entry.alignment)
        return self.symbol_template(flags, place, b" .hidden" if entry.is_private else b"")

    def show_reloc(self) -> None:
        wanted = set(self._sections())
        for index, section in enumerate(self.image.sections, 1):
            if not section.relocation_count or section not in wanted:
                continue
            if self.as_otool:
                self._write_fields(section)
                continue
            self.write_relocation_heading(b"RELOCATION RECORDS FOR [%b]:" % section.name)
            for row in self.relocation_texts(index):
                self.run.write(b"%0*x %-24b %b\n" % (self.digits, *row))

    def relocation_texts(self, section: int) -> list[tuple[int, bytes, bytes]]:
        names, is_x86 = macho_tables.relocation_names(self.image), self.image.cpu_type == abi.CPU_TYPE_X86_64
        entries = iter(macho_tables.relocations_of(self.image, self._section(section)))
        found = []
        for entry in entries:
            value = self._target(entry)
            if is_x86 and entry.type == abi.X86_64_RELOC_SUBTRACTOR:
                value = self._target(next(entries, entry)) + b"-" + value
            elif is_x86 and entry.type in X86_SUFFIXES:
                value += X86_SUFFIXES[entry.type][entry.is_relative]
            found.append((entry.address, names.get(entry.type, "Unknown").encode(), value))
        return found

    def _target(self, entry: RelocationEntry) -> bytes:
        if entry.is_addend:
            return b"0x%x" % entry.target
        if entry.is_external:
            return self._symbol_name(entry.target)
        return self._section(entry.target).name if entry.target else b"0 (?,?)"

    def _write_fields(self, section: Section) -> None:
        title = (section.segment_name, section.name, section.relocation_count)
        self.run.write(b"Relocation information (%b,%b) %d entries\n" % title)
        self.run.print("address  pcrel length extern type    scattered symbolnum/value")
        types = SHORT_TYPES.get(self.image.cpu_type, b"").split()
        lengths = (
            b"byte",
            b"word",
            b"long",
            b"quad" if self.image.cpu_type == abi.CPU_TYPE_X86_64 else b"?( 3)",
        )
        for entry in macho_tables.relocations_of(self.image, section):
            if entry.is_addend or entry.is_external:
                target = (
                    b"addend = 0x%06x" % entry.target if entry.is_addend else self._symbol_name(entry.target)
                )
            elif entry.target:
                named = self._section(entry.target)
                target = b"%d (%b,%b)" % (entry.target, named.segment_name, named.name)
            else:
                target = b"0 R_ABS"
            relative, external = (
                b"True" if each else b"False" for each in (entry.is_relative, entry.is_external)
            )
            type = types[entry.type] if entry.type < len(types) else b"%d" % entry.type
            fields = (entry.address, relative, lengths[entry.length], external, type, target)
            self.run.write(b"%08x %-5b %-6b %-6b %-8bFalse     %b\n" % fields)

    def show_indirect_symbols(self) -> None:
        local, absolute = abi.INDIRECT_SYMBOL_LOCAL, abi.INDIRECT_SYMBOL_ABS
        special = {local: b"LOCAL", absolute: b"ABSOLUTE", local | absolute: b"LOCAL ABSOLUTE"}
        for section, stride, symbols in macho_tables.indirect_symbols(self.image):
            count = section.size // stride
            self.image.require(len(symbols) == count, "damaged: the table of indirect symbols is too short")
            self.run.write(
                b"Indirect symbols for (%b,%b) %d entries\n" % (section.segment_name, section.name, count)
            )
            self.run.print(f"{'address':{self.digits + 2}} index name")
            for row, symbol in enumerate(symbols):
                text = special.get(symbol) or b"%5d %b" % (symbol, self._symbol_name(symbol))
                self.run.write(b"0x%0*x %b\n" % (self.digits, section.address + row * stride, text))

    def stub_names(self) -> dict[int, bytes]:
        return {
            section.address + row * stride: self._symbol_name(symbol)
            for section, stride, symbols in macho_tables.indirect_symbols(self.image)
            for row, symbol in enumerate(symbols if section.type == abi.S_SYMBOL_STUBS else ())
            if not symbol & (abi.INDIRECT_SYMBOL_LOCAL | abi.INDIRECT_SYMBOL_ABS)
        }

    def show_function_starts(self) -> None:
        self.run.write(
            b"".join(b"%0*x\n" % (self.digits, each) for each in macho_tables.function_starts(self.image))
        )

    def show_dylibs_used(self) -> None:
        for command in self.image.find_all(abi.LC_ID_DYLIB, *DEPENDENT_COMMANDS):
            current, compatible = map(version_text, self.image.fields(command, "8xII"))
            name, note = text_of(self.image.text(command)), LIBRARY_NOTES.get(command.kind, "")
            self.run.print(f"\t{name} (compatibility version {compatible}, current version {current}{note})")

    def show_dylib_id(self) -> None:
        if identity := self.image.identity():
            self.run.write(identity.name + b"\n")

    def show_rpaths(self) -> None:
        self.run.write(b"".join(each + b"\n" for each in self.image.rpaths()))

    def show_exports_trie(self) -> None:
        self.run.print("\nExports trie:")
        words, libraries = (b"weak_def", b"per-thread", b"absolute"), library_names(self.image)
        write_exports(
            self.run,
            self.image,
            self.image.base_address(),
            lambda rows, row: rows.template(row, words, libraries),
        )

    def show_rebase(self) -> None:
        self.run.print("\nRebase table:\nsegment  section            address     type")
        listing = FixupRows(self.image, "rebase").listing(lambda each: [*_place(each), b"  pointer\n"])
        self.run.write_rows(listing.put, listing.count)

    def show_bind(self) -> None:
        self.run.print(
            "\nBind table:\nsegment  section            address    type       addend dylib            symbol"
        )
        libraries = library_names(self.image)

        def template(each: Fixup) -> list[bytes | int]:
            note = b" (weak_import)" if each.is_weak else b""
            return [
                *_place(each),
                b" pointer  ",
                ADDEND,
                b" %-16b %b%b\n" % (libraries[each.ordinal], each.name, note),
            ]

        listing = FixupRows(self.image, "bind").listing(template)
        self.run.write_rows(listing.put, listing.count)

    def show_lazy_bind(self) -> None:
        self.run.print("\nLazy bind table:\nsegment  section            address     dylib            symbol")
        libraries = library_names(self.image)
        fixups = FixupRows(self.image, "lazy_bind")
        listing = fixups.listing(
            lambda each: [*_place(each), b" %-16b %b\n" % (libraries[each.ordinal], each.name)]
        )
        self.run.write_rows(listing.put, listing.count)

    def show_weak_bind(self) -> None:
        from bisect import bisect_left

        from ligate.formats.macho.fixup_abi import BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION

        self.run.print(
            "\nWeak bind table:\nsegment  section            address     type       addend   symbol"
        )
        fixups = FixupRows(self.image, "weak_bind")
        listing = fixups.listing(lambda each: [*_place(each), b" pointer  ", ADDEND, b"   %b\n" % each.name])
        imports, done = fixups.table.imports, 0

        def write_up_to(start: int, end: int) -> int:
            self.run.write_rows(
                lambda page, first, last: listing.put(page, start + first, start + last), end - start
            )
            return end

        for row in range(imports.count):
            if imports.flags[row] & BIND_SYMBOL_FLAGS_NON_WEAK_DEFINITION:
                done = write_up_to(done, bisect_left(memoryview(fixups.table.symbol), row))
                self.run.write(b"%46b              %b\n" % (b"strong", imports.name_of(row)))
        write_up_to(done, listing.count)


def _place(fixup: Fixup) -> list[bytes | int]:
    return [b"%-8b %-18b 0x" % (fixup.segment.name, fixup.section_name), ADDRESS]


def _words(section: Section) -> list[bytes]:
    if section.flags & abi.S_ATTR_PURE_INSTRUCTIONS:
        word = b"TEXT"
    else:
        word = b"BSS" if section.type in (abi.S_ZEROFILL, abi.S_GB_ZEROFILL) else b"DATA"
    return [word, b"DEBUG"] if is_debugging(section) else [word]
