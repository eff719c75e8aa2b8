"""Parse what llvm-objdump and llvm-nm print about a Mach-O file."""

import re
import struct
from dataclasses import dataclass, replace

STABS = {0x20: "GSYM", 0x24: "FUN", 0x26: "STSYM", 0x2E: "BNSYM", 0x32: "AST", 0x4E: "ENSYM"}
STABS |= {0x3C: "OPT", 0x64: "SO", 0x66: "OSO", 0x84: "SOL"}
SYMBOL_KINDS = {0x0: "undefined", 0x2: "absolute", 0xA: "indirect", 0xE: "section"}
SCOPES = {0x00: "local", 0x01: "global", 0x10: "was hidden", 0x11: "hidden"}
DEFINITION_FLAGS = {0x10: "referenced dynamically", 0x20: "no dead strip", 0x40: "auto-hide", 0x80: "weak"}
DEFINITION_FLAGS |= {0x100: "resolver", 0x200: "alt entry", 0x400: "cold"}
REFERENCE_FLAGS = {0x40: "weak import", 0x80: "to weak"}
SPECIAL_ORDINALS = {0: "this-image", 0xFE: "flat-namespace", 0xFF: "main-executable"}
DYLD_CHAINED_IMPORT_ADDEND64 = 3

TEXT_FIELDS = {"segname", "sectname", "name", "path", "uuid", "minos", "sdk", "version"}
TWO_WORD_FIELDS = ("time stamp", "current version", "compatibility version", "string #")


@dataclass(frozen=True)
class Header:
    cpu: str  # ARM64 or X86_64.
    subtype: str
    filetype: str  # EXECUTE, DYLIB, BUNDLE or OBJECT.
    commands_size: int
    flags: frozenset  # As llvm-objdump spells them: PIE, TWOLEVEL, MH_HAS_TLV_DESCRIPTORS.


@dataclass(frozen=True)
class Section:
    name: str
    address: int
    size: int
    offset: int
    alignment: int
    type: str
    attributes: frozenset


@dataclass(frozen=True)
class Headers:
    header: Header
    commands: list
    sections: list


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    kind: str  # section, absolute, undefined, indirect, or a stab's, as N_FUN.
    scope: str = ""  # global, local, hidden or was hidden.
    section: str = ""
    flags: frozenset = frozenset()
    library: str = ""


@dataclass(frozen=True)
class Export:
    address: int | None
    flags: frozenset = frozenset()  # weak_def, per-thread, absolute.
    source: str = ""  # Of a re-export: "_puts from libSystem".


@dataclass(frozen=True)
class Fixup:
    value: int | None = None  # Of a rebase.
    symbol: str = ""
    addend: int = 0
    library: str = ""
    weak_import: bool = False
    coalesced: bool = False  # dyld looks for the weak definition that every image shares.
    lazy: bool = False


@dataclass(frozen=True)
class UnwindRow:
    address: int
    encoding: int  # Without the personality's index.
    personality: int | None = None  # The address of a pointer to it.
    lsda: int | None = None


def library_name(path):
    return path.rpartition("/")[2].partition(".")[0]


def _field(line):
    line = re.sub(r" \((offset \d+|past end of file)\)$", "", line.strip())
    words = 2 if line.startswith(TWO_WORD_FIELDS) else 1
    *key, value = [*line.split(None, words), ""][: words + 1]
    key = " ".join(key)
    return key, int(value, 0) if key not in TEXT_FIELDS and re.fullmatch(r"0x\w+|\d+", value) else value


def parse_commands(text):
    top, *blocks = re.split(r"^(Load command|Section)(?: \d+)?\n", text, flags=re.M)
    _, cpu, subtype, _, filetype, _, size, *flags = top.splitlines()[-1].split()
    commands, sections = [], []
    for title, block in zip(blocks[::2], blocks[1::2], strict=True):
        fields = dict(map(_field, block.splitlines()))
        if title == "Load command":
            commands.append(fields)
            continue
        place = fields["addr"], fields["size"], fields["offset"], int(fields["align"].split("(")[1][:-1])
        attributes = frozenset(fields["attributes"].split()) - {"(none)"}
        sections.append(Section("{segname},{sectname}".format(**fields), *place, fields["type"], attributes))
    return Headers(Header(cpu, subtype, filetype, int(size), frozenset(flags)), commands, sections)


def parse_symbols(text, sections, libraries, header):
    ordinals = dict(enumerate(libraries, 1)) | SPECIAL_ORDINALS
    symbols = []
    for line in filter(None, text.splitlines()):
        *numbers, name = line.split(" ", 5)
        value, bits, index, description, _ = (int(number, 16) for number in numbers)
        section = sections[index - 1].name if 0 < index <= len(sections) else ""
        if bits & 0xE0:
            symbols.append(Symbol(name, value, f"N_{STABS[bits]}", section=section))
            continue
        kind, library = SYMBOL_KINDS[bits & 0xE], ""
        names = REFERENCE_FLAGS if kind == "undefined" else DEFINITION_FLAGS
        flags = frozenset(flag for bit, flag in names.items() if description & bit)
        if kind == "indirect":
            name, value = name.partition(" (indirect for ")[0], 0
        elif kind == "undefined" and header.filetype != "OBJECT":
            library = ordinals[description >> 8] if "TWOLEVEL" in header.flags else "flat-namespace"
        symbols.append(Symbol(name, value, kind, SCOPES[bits & 0x11], section, flags, library))
    return symbols


def parse_exports(text, base):
    exports = {}
    row = r"^(?:0x(\w+) |\[re-export\]) (.*?)(?: \[([a-z_, =-]+(?:0x\w+)?)\])?(?: \((.*from .*)\))?$"
    for address, name, flags, source in re.findall(row, text, re.M):
        flags = frozenset(flags.split(", ")) - {""}
        source = f"{name} {source}" if source.startswith("from ") else source
        # llvm-objdump adds the base even to an absolute symbol.
        address = int(address, 16) - base * ("absolute" in flags) if address else None
        exports[name] = Export(address, flags, source)
    return exports


def _signed(number, bits):
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def _wide_import(table, index):
    """The name of a DYLD_CHAINED_IMPORT_ADDEND64 and whether it is weak, both of which LLVM 19 misreads."""
    imports, names = struct.unpack_from("<2I", table, 8)
    _, weak, name = struct.unpack_from("<HHI", table, imports + 16 * index)
    return table[names + name : table.index(0, names + name)].decode(), weak & 1


def parse_chains(text, table):
    fixups = {}
    for address, value in re.findall(r" 0x(\w+) +0x\w+ +rebase +0x(\w+)$", text, re.M):
        fixups[int(address, 16)] = Fixup(int(value, 16))
    bind = r" 0x(\w+) +0x(\w+) +bind +0x(\w+) +(\S+) *(.*?)( \(weak import\))?$"
    (import_format,) = struct.unpack_from("<I", table, 20)
    for address, pointer, addend, library, symbol, weak in re.findall(bind, text, re.M):
        wide = import_format == DYLD_CHAINED_IMPORT_ADDEND64
        addend = _signed(int(addend, 16), 64 if wide else 32)
        if wide:
            symbol, weak = _wide_import(table, int(pointer, 16) & 0xFFFFFF)
        fixups[int(address, 16)] = Fixup(None, symbol, addend, library, bool(weak), library == "weak")
    return fixups


def parse_opcodes(text, read_pointer):
    _, *parts = re.split(r"^(Rebase|Bind|Lazy bind|Weak bind) table:\n", text, flags=re.M)
    tables = dict(zip(parts[::2], parts[1::2], strict=True))

    def rows(table, pattern):
        found = re.findall(rf" 0x(\w+) +{pattern}$", tables[table], re.M)
        return [(int(address, 16), *rest) for address, *rest in found]

    # In dyld's order: a later table overrides an earlier.
    fixups = {address: Fixup(read_pointer(address)) for address, _ in rows("Rebase", "(pointer)")}
    bind = r"pointer +(-?\d+) (\S+) +(.*?)( \(weak_import\))?"
    for address, addend, library, symbol, weak in rows("Bind", bind):
        fixups[address] = Fixup(None, symbol, int(addend), library, bool(weak))
    for address, library, symbol in rows("Lazy bind", r"(\S+) +(.*)"):
        fixups[address] = Fixup(None, symbol, 0, library, lazy=True)
    for address, addend, symbol in rows("Weak bind", r"pointer +(-?\d+) +(.*)"):
        fixups[address] = replace(
            fixups.get(address, Fixup()), symbol=symbol, addend=int(addend), coalesced=True
        )
    return fixups


def parse_unwind_info(text, base):
    def numbers(pattern):
        return [[int(group, 16) for group in each.groups()] for each in re.finditer(pattern, text)]

    personalities = [None] + [base + offset for (offset,) in numbers(r"personality\[\d+\]: 0x(\w+)")]
    lsda_listing = text.partition("LSDA descriptors:")[2]
    pairs = re.findall(r"function offset=0x(\w+), LSDA offset=0x(\w+)", lsda_listing)
    lsdas = {int(start, 16): base + int(lsda, 16) for start, lsda in pairs}
    rows = [
        UnwindRow(base + start, encoding & ~0x30000000, personalities[encoding >> 28 & 3], lsdas.get(start))
        for start, encoding in numbers(r"function offset=0x(\w+), encoding(?:\[\d+\])?=0x(\w+)")
    ]
    (end,) = numbers(r"function offset=0x(\w+), 2nd level page")[-1]
    return [*rows, UnwindRow(base + end, 0)]
