"""Disassembly, by Capstone, with the names of symbols and with relocations in place.

The layout is llvm-objdump's, and the instructions are spelled as Capstone spells them.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

import capstone

from ligate.core.demangling import llvm_spelling, macho_spelling
from ligate.core.errors import BadInput
from ligate.tools.api import Section, Symbol, binary_of
from ligate.tools.api.records import decoded, stored
from ligate.tools.api.rows import address_finder
from ligate.tools.inputs import MACHO
from ligate.tools.objdump.common import Dump

MACHINES = {
    "x86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "x86_64h": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "i386": (capstone.CS_ARCH_X86, capstone.CS_MODE_32),
    "arm64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    "arm64e": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
    "arm64_32": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
WINDOW, LONGEST = 1 << 16, 15  # bytes given to Capstone at once, and those of an x86 instruction
ZERO_RUN = bytes(8)
PLT_SECTIONS = (".plt", ".plt.got", ".plt.sec")
NUMBER = r"(0x[0-9a-f]+|\d+)"
BRANCHES = {
    True: re.compile(r"(bnd |notrack )?(j|call|loop|xbegin)"),
    False: re.compile(r"(b|bl|b\..*|cbn?z|tbn?z|adrp?|ldr|ldrsw)$"),
}
LAST_NUMBER = {True: re.compile(rf"^{NUMBER}$"), False: re.compile(rf"(?:^|, )#{NUMBER}$")}
RIP_RELATIVE = re.compile(rf"(-?){NUMBER}?\(%rip\)|\[rip(?: ([-+]) {NUMBER})?\]")
MAPPING = re.compile(r"\$[xd](\..*)?")

Instruction = tuple[int, int, str, str]  # address, size, mnemonic and operands


def new_engine(architecture: str, is_intel: bool = False) -> capstone.Cs:
    """For one of MACHINES. It passes over bytes that are no instruction."""
    engine = capstone.Cs(*MACHINES[architecture])
    engine.skipdata = True
    if MACHINES[architecture][0] == capstone.CS_ARCH_X86 and not is_intel:
        engine.syntax = capstone.CS_OPT_SYNTAX_ATT
    return engine


class Code:
    """A file's instructions, and the names of its addresses."""

    def __init__(self, dump: Dump) -> None:
        binary, settings = binary_of(dump.source), dump.settings
        if binary.architecture not in MACHINES:
            raise BadInput(0, f"code for {binary.architecture} cannot be disassembled")
        self.binary, self.settings = binary, settings
        self.is_x86 = MACHINES[binary.architecture][0] == capstone.CS_ARCH_X86
        self._engine = new_engine(binary.architecture, settings.intel)
        self._find_section = address_finder(binary.sections)
        self._labels: dict[int, dict[int, str]] = {}  # by the number of a section, and then by address
        self._is_data: dict[int, dict[int, bool]] = {}
        self._sorted: dict[int, list[int]] = {}
        for symbol in sorted((each for each in binary.symbols if each.section), key=_rank):
            self._add(symbol)
        for section in binary.sections:
            if section.name in PLT_SECTIONS and binary.kind != "object":
                self._name_plt_entries(section)
        for address, name in dump.stub_names().items():
            if holder := self._find_section(address):
                self._labels.setdefault(holder.number, {})[address] = decoded(name) + "@stub"

    def _add(self, symbol: Symbol) -> None:
        section = symbol.section
        if not section or symbol.kind in ("debug", "section") or not symbol.name:
            return
        if not self.is_x86 and MAPPING.fullmatch(symbol.name):
            self._is_data.setdefault(section.number, {})[symbol.address] = symbol.name[1] == "d"
        elif 0 <= symbol.address - section.address < section.size:
            self._labels.setdefault(section.number, {})[symbol.address] = symbol.name

    def _name_plt_entries(self, section: Section) -> None:
        """An entry jumps through a pointer, which a relocation names."""
        slots = {each.address: each.symbol.name for each in self.binary.relocations if each.symbol}
        tables = {each.name: each.address for each in self.binary.sections}
        got = tables.get(".got.plt", tables.get(".got", 0))
        start, page, is_landing = section.address, 0, False
        engine = new_engine(self.binary.architecture)
        code = engine.disasm_lite(self.binary.contents(section), section.address)
        for address, size, mnemonic, operands in code:
            found = re.search(rf"(-?{NUMBER})(\(%rip\)|\(%ebx\)|\])?$", operands)
            number, slot = int(found[1], 0) if found else 0, None
            if mnemonic == "adrp" or (self.is_x86 and operands.startswith("*")):
                start, page = start if is_landing else address, number
            if mnemonic == "ldr":
                slot = page + number
            elif operands.startswith("*") and found:
                slot = number + {"(%rip)": address + size, "(%ebx)": got}.get(found[3], 0)
            if slot in slots:
                self._labels.setdefault(section.number, {}).setdefault(start, slots[slot] + "@plt")
            if is_landing := mnemonic.startswith(("endbr", "bti")):
                start = address

    def spelled(self, name: str) -> str:
        if not self.settings.demangle:
            return name
        base, at, rest = stored(name).partition(b"@")
        return decoded((macho_spelling if self.binary.format == MACHO else llvm_spelling)(base) + at + rest)

    def _starts(self, section: Section) -> list[int]:
        if section.number not in self._sorted:
            labels = self._labels.setdefault(section.number, {})
            labels.setdefault(section.address, section.name)
            self._sorted[section.number] = sorted(labels)
        return self._sorted[section.number]

    def functions(self, section: Section) -> Iterator[tuple[str, int, int]]:
        """The name, start and end of each piece of a section that the options ask for."""
        starts, settings = self._starts(section), self.settings
        for start, end in zip(starts, [*starts[1:], section.address + section.size], strict=True):
            raw = self._labels[section.number][start]
            name, first, last = self.spelled(raw), max(start, settings.start), min(end, settings.stop)
            if first < last and (not settings.functions or {name, raw} & set(settings.functions)):
                yield name, first, last

    def instructions(self, section: Section, contents: bytes, start: int, end: int) -> Iterator[Instruction]:
        """Mapping symbols mark data among them. A run of zeros has the mnemonic `...`."""
        marks = self._is_data.get(section.number, {})
        cuts = (
            [start, *(each for each in range(start + 4, end, 4) if each in marks), end]
            if marks
            else [start, end]
        )
        for address, last in pairwise(cuts):
            if marks.get(address):
                for at in range(address, last, 4):
                    word = contents[at - section.address :][:4][: last - at]
                    yield at, len(word), ".word", f"0x{int.from_bytes(word, 'little'):08x}"
            else:
                yield from self._decode(contents[address - section.address : last - section.address], address)

    def _decode(self, code: bytes, base: int) -> Iterator[Instruction]:
        at = skipped = 0
        while at < len(code):
            window_start, is_last = at, at + WINDOW >= len(code)
            for _, size, mnemonic, operands in self._engine.disasm_lite(code[at : at + WINDOW], base + at):
                if at >= skipped and not self.settings.zeroes and code.startswith(ZERO_RUN, at):
                    rest = code[at : at + WINDOW]
                    skipped = at + (len(rest) - len(rest.lstrip(b"\0")) & -4)
                    yield base + at, skipped - at, "...", ""
                if at >= skipped:
                    yield base + at, size, mnemonic, operands
                at += size
                if not is_last and at > window_start + WINDOW - LONGEST:
                    break
            if at == window_start:  # less than one instruction is left
                yield base + at, len(code) - at, ".byte", ", ".join(f"0x{each:02x}" for each in code[at:])
                return

    def comment(self, section: Section, instruction: Instruction) -> str:
        """The symbol at which a branch or a relative operand points."""
        address, size, mnemonic, operands = instruction
        if BRANCHES[self.is_x86].match(mnemonic) and (found := LAST_NUMBER[self.is_x86].search(operands)):
            return self._place(section, int(found[1], 0))
        if self.is_x86 and "rip" in operands and (found := RIP_RELATIVE.search(operands)):
            distance = int(found[2] or found[4] or "0", 0) * (-1 if "-" in (found[1], found[3]) else 1)
            target = (address + size + distance) % 2**64
            return f"  # {target:#x}{self._place(section, target)}"
        return ""

    def _place(self, here: Section, address: int) -> str:
        is_near = 0 <= address - here.address < here.size
        is_unplaced = self.binary.kind == "object" and self.binary.format != MACHO  # all start at zero
        section = here if is_near else None if is_unplaced else self._find_section(address)
        if not section:
            return ""
        starts = self._starts(section)
        start = starts[bisect_right(starts, address) - 1]
        offset = f"+{address - start:#x}" if address > start else ""
        return f" <{self.spelled(self._labels[section.number][start])}{offset}>"


def _rank(symbol: Symbol) -> tuple[bool, bool, bool, str]:
    """Of the symbols at one address, the highest names it."""
    return (
        not symbol.name.startswith("ltmp"),
        symbol.kind == "function",
        symbol.binding != "local",
        symbol.name,
    )


def code_sections(code: Code) -> Iterator[Section]:
    settings = code.settings
    for each in code.binary.sections:
        is_wanted = settings.wants_section(stored(each.name), stored(each.segment))
        is_code = each.kind == "code" or settings.all_sections or settings.sections
        if is_wanted and is_code and each.size and each.kind != "zeros":
            yield each


def show_code(dump: Dump) -> None:
    code, run = Code(dump), dump.run
    indent = "\t" * (2 if dump.digits == 16 else 3)
    for section in code_sections(code):
        contents, has_title = code.binary.contents(section), False
        texts = dump.relocation_texts(section.number) if "reloc" in dump.settings.parts else []
        pending = sorted(texts, key=lambda each: each[0])[::-1]
        for name, start, end in code.functions(section):
            if not has_title:
                run.print(
                    f"\nDisassembly of section {section.segment}{',' * bool(section.segment)}{section.name}:"
                )
                has_title = True
            lines = [f"\n{start:0{dump.digits}x} <{name}>:"]
            for instruction in code.instructions(section, contents, start, end):
                lines.append(_line(code, section, contents, instruction))
                while pending and section.address + pending[-1][0] < instruction[0] + instruction[1]:
                    offset, type, value = pending.pop()
                    if (address := section.address + offset) >= start:
                        place = f"{address:0{dump.digits}x}:  " if dump.settings.addresses else ""
                        lines.append(f"{indent}{place}{type.decode()}\t{decoded(value)}")
                if len(lines) >= 1024:
                    run.print("\n".join(lines))
                    lines = []
            if lines:
                run.print("\n".join(lines))


def _line(code: Code, section: Section, contents: bytes, instruction: Instruction) -> str:
    address, size, mnemonic, operands = instruction
    if mnemonic == "...":
        return "\t\t..."
    line = f"{address:8x}:" if code.settings.addresses else ""
    if code.settings.raw_bytes:
        raw = contents[address - section.address : address - section.address + size]
        line += f" {raw.hex(' '):29}" if code.is_x86 else f" {raw[::-1].hex():13}"
    return (
        f"{line}\t{mnemonic}\t{operands}{code.comment(section, instruction)}"
        if operands
        else f"{line}\t{mnemonic}"
    )
