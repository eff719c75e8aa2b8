"""The sum that each sampled relocation stands for.

The record holds a relocation's field before and after, but not the linker's reckoning. So the field is
decoded, and a formula is shown only if it gives that very value. The record lacks the addresses of GOT
entries, stubs and merged strings. Those are worked back from the value, and must lie in an output section.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ligate.core.errors import printable
from ligate.explain.record.reading import Record, Relocation

MEMORY = 1 << 64
PAGE = 1 << 12
CHAINED_TARGET = 1 << 36  # the bits of a chained fixup that hold its target, but for the top byte
ADR_MASK, ADR, ADRP = 0x9F000000, 0x10000000, 0x90000000
TABLES = (b".got", b"__got", b".plt", b"stubs", b"_ptr")  # in the names of sections that hold entries
FROM_GOT = ("_GOTOFF", "_GOTOFF64", "_GOT32", "_GOT32X", "_GOT64", "_GOTIE", "_TLS_GD", "_TLS_LDM")
X86_RELATIVE = ("PC", "PLT32", "GOT", "BRANCH", "SIGNED", "TLV", "TLSGD", "TLSLD", "PREL")
ARM64_BRANCHES = {"26": (0, 26), "CONDBR19": (5, 19), "PREL19": (5, 19), "TSTBR14": (5, 14)}  # shift and bits


class Term(NamedTuple):
    sign: str  # empty for the first
    value: int
    meaning: str


class Sum(NamedTuple):
    terms: list[Term]
    value: int
    encoding: str = ""  # how the field holds the value, unless as a little-endian number

    @property
    def is_true(self) -> bool:
        total = sum(-term.value if term.sign == "-" else term.value for term in self.terms)
        return (total - self.value) % MEMORY == 0


def work_out(record: Record, relocation: Relocation, others: list[Relocation]) -> Sum | None:
    """`others` are all the relocations of its node."""
    return next((each for each in _Reckoning(record, relocation, others).sums() if each.is_true), None)


def target_name(record: Record, relocation: Relocation) -> str:
    if relocation.symbol >= 0:
        return record.symbol_name(relocation.symbol)
    return record.section_name(relocation.target_node) if relocation.target_node >= 0 else "nothing"


class _Reckoning:
    def __init__(self, record: Record, relocation: Relocation, others: list[Relocation]) -> None:
        self.record, self.relocation, self.others = record, relocation, others
        self.place = (record.nodes.address[relocation.node] + relocation.offset) % MEMORY
        self.target = self._address_of(relocation)
        self.addend = [Term("-" if relocation.addend < 0 else "+", abs(relocation.addend), "the addend")]
        self.addend *= relocation.addend != 0
        self.is_indirect = relocation.method.startswith("through") and "copy" not in relocation.method

    def _address_of(self, relocation: Relocation) -> Term:
        record, node = self.record, relocation.target_node
        if relocation.symbol >= 0:
            address = record.symbols.address[relocation.symbol]
        else:
            leader = record.nodes.leader[node] if node >= 0 else -1
            address = record.nodes.address[leader if leader >= 0 else node] if node >= 0 else 0
        whose = "" if relocation.symbol >= 0 else "this atom of " if record.is_macho else "this file's "
        return Term("", address % MEMORY, f"the address of {whose}{target_name(record, relocation)}")

    def sums(self) -> Iterator[Sum]:
        type, field = self.relocation.type, self.relocation.after
        if not field or self.relocation.method == "the loader looks up the symbol":
            return
        is_data = any(
            word in type for word in ("ABS32", "ABS64", "PREL32", "PREL64", "UNSIGNED", "SUBTRACTOR")
        )
        if type.startswith(("R_AARCH64", "ARM64")) and not is_data and "POINTER_TO_GOT" not in type:
            yield from self._instruction(int.from_bytes(field, "little"))
        elif type.endswith(FROM_GOT):
            yield from self._from_got(int.from_bytes(field, "little", signed=True))
        elif "UNSIGNED" not in type and any(word in type for word in X86_RELATIVE):
            yield from self._relative(int.from_bytes(field, "little", signed=True))
        else:
            yield from self._absolute(field)

    def _absolute(self, field: bytes) -> Iterator[Sum]:
        terms, value = [self.target, *self.addend], int.from_bytes(field, "little")
        for other in self.others:
            if "SUBTRACTOR" in other.type and other.offset == self.relocation.offset:
                subtracted = self._address_of(other)._replace(sign="-")
                yield Sum([*terms, subtracted], int.from_bytes(field, "little", signed=True))
        yield Sum(terms, value)
        yield Sum(terms, int.from_bytes(field, "little", signed=True))
        if self.record.is_macho:
            segments = self.record.segments
            starts = [segments.address[row] for row in range(segments.count) if segments.file_size[row] > 0]
            header = Term("-", min(starts, default=0), "the address of the header")
            encoding = "The low 44 bits hold this. The others lead the loader to the next pointer to adjust."
            yield Sum([*terms, header], value)
            chained = value % CHAINED_TARGET | (value // CHAINED_TARGET & 0xFF) << 56
            yield Sum(terms, chained, encoding)
            yield Sum([*terms, header], chained, encoding)
        elif stand_in := self._stand_in(value):
            yield Sum([stand_in], value)

    def _relative(self, value: int, encoding: str = "") -> Iterator[Sum]:
        base = Term("-", self.place, "the address of this field")
        if self.relocation.type.startswith("X86_64_RELOC"):  # ELF puts this distance in the addend
            tail = self.relocation.type[-1]
            end = self.place + len(self.relocation.after) + (int(tail) if tail.isdigit() else 0)
            base = Term("-", end, "the address of the next instruction")
        yield from self._counted_from(base, value, encoding)

    def _from_got(self, value: int) -> Iterator[Sum]:
        outputs = self.record.outputs
        addresses = {outputs.name[row]: outputs.address[row] % MEMORY for row in range(outputs.count)}
        if b".got.plt" in addresses:
            yield from self._counted_from(Term("-", addresses[b".got.plt"], "the address of the GOT"), value)

    def _counted_from(self, base: Term, value: int, encoding: str = "") -> Iterator[Sum]:
        if not self.is_indirect:
            yield Sum([self.target, *self.addend, base], value, encoding)
        if stand_in := self._stand_in(value + base.value - self.relocation.addend):
            yield Sum([stand_in, *self.addend, base], value, encoding)

    def _stand_in(self, address: int) -> Term | None:
        """A GOT entry or a stub, or else a place that has no symbol, such as a merged string."""
        outputs, node = self.record.outputs, self.relocation.target_node
        if self.is_indirect:
            rows = [row for row in range(outputs.count) if any(each in outputs.name[row] for each in TABLES)]
            what = f"the entry for {target_name(self.record, self.relocation)}"
        else:
            is_unnamed = self.relocation.symbol < 0 <= node and self.relocation.method.startswith("directly")
            rows, what = [self.record.nodes.output[node]] if is_unnamed else [], "an unnamed place"
        for row in rows:
            if row >= 0 and (address - outputs.address[row]) % MEMORY < outputs.size[row]:
                return Term("", address % MEMORY, f"the address of {what} in {printable(outputs.name[row])}")
        return None

    def _instruction(self, word: int) -> Iterator[Sum]:
        """AArch64's, in which the value is spread over some of the 32 bits."""
        type, address = self.relocation.type, (self.target.value + self.relocation.addend) % MEMORY
        name = target_name(self.record, self.relocation)
        for ending, (shift, bits) in ARM64_BRANCHES.items():
            if type.endswith(ending):
                encoding = f"The instruction holds a quarter of this, in {bits} bits."
                yield from self._relative(4 * _signed(word >> shift, bits), encoding)
        if word & ADR_MASK == ADRP:
            value = PAGE * _adr_operand(word)
            here = Term("-", self.place & -PAGE, "the page of this instruction")
            there = Term("", address & -PAGE, f"the 4 KiB page of {name}")
            if self.is_indirect:
                there = Term("", (here.value + value) % MEMORY, f"the 4 KiB page of the GOT entry for {name}")
            yield Sum([there, here], value, "The instruction holds this as a number of pages, in 21 bits.")
        elif word & ADR_MASK == ADR:
            yield from self._relative(_adr_operand(word), "The instruction holds this in 21 bits.")
        elif "LO12" in type or "PAGEOFF12" in type:
            yield from self._within_page(word, address)

    def _within_page(self, word: int, address: int) -> Iterator[Sum]:
        """The operand of an `add`, or that of a load or store, which counts in units of what it moves."""
        is_access, is_vector = word & 0x3B000000 == 0x39000000, word & 0x04800000 == 0x04800000
        scale = 0 if not is_access else 4 if is_vector else word >> 30
        value, terms = (word >> 10 & 0xFFF) << scale, [self.target, *self.addend]
        if self.is_indirect:
            address = self._page_before() + value
            terms = [stand_in] if (stand_in := self._stand_in(address)) else []
        unit = f", in units of {1 << scale} bytes" if scale else ""
        page = Term("-", address & -PAGE, "the start of its 4 KiB page")
        if terms:
            yield Sum([*terms, page], value, f"The instruction holds this in 12 bits{unit}.")

    def _page_before(self) -> int:
        """That which an `adrp` gives for the same GOT entry, or one where nothing lies."""
        own = self.relocation
        for other in self.others:
            word, is_same = (
                int.from_bytes(other.after, "little"),
                (other.symbol, other.method) == (own.symbol, own.method),
            )
            if is_same and other.target_node == own.target_node and word & ADR_MASK == ADRP:
                return (self.place - own.offset + other.offset & -PAGE) + PAGE * _adr_operand(word)
        return -PAGE


def _adr_operand(word: int) -> int:
    return _signed(word >> 3 & 0x1FFFFC | word >> 29 & 3, 21)


def _signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1 ^ 1 << bits - 1) - (1 << bits - 1)
