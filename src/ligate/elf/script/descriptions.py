"""Parse SECTIONS: output sections, overlays, and the rules that choose input sections."""

import os

from ligate.core.errors import printable
from ligate.elf import ordering
from ligate.elf.script import syntax
from ligate.elf.script.expressions import (
    parse_number,
    read_computation,
    read_expression,
    read_fill,
    read_parenthesized,
)
from ligate.elf.script.lexer import Lexer
from ligate.elf.script.syntax import (
    Assignment,
    CrossReferenceBan,
    Data,
    Description,
    Expression,
    InputRule,
    SectionPattern,
    Statement,
)
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    Block = Callable[[Lexer], Iterator[Lexer]]  # stops at each item between braces, following INCLUDE

DATA_SIZES = {"BYTE": 1, "SHORT": 2, "LONG": 4, "QUAD": 8, "SQUAD": 8}
NOT_ALLOCATED = ("DSECT", "COPY", "INFO", "OVERLAY")
TYPE_KEYWORDS = ("NOLOAD", "READONLY", "TYPE", *NOT_ALLOCATED)
SORT_DEPTH_LIMIT = 16
ORDERS = {
    "SORT": ordering.BY_NAME,
    "SORT_BY_NAME": ordering.BY_NAME,
    "SORT_BY_ALIGNMENT": ordering.BY_ALIGNMENT,
    "SORT_BY_INIT_PRIORITY": ordering.BY_PRIORITY,
    "SORT_NONE": ordering.UNSORTED,
    "REVERSE": ordering.REVERSED,
}
WITHOUT_EFFECT = (b"CONSTRUCTORS", b"CREATE_OBJECT_SYMBOLS", b"LINKER_VERSION")


def read_constant(lexer: Lexer, prefix: str, others: "dict[str, int] | None" = None) -> int:
    """A number, or the name of one of ELF's constants."""
    name = lexer.peek()
    known = {each: value for each, value in vars(abi).items() if each.startswith(prefix)} | (others or {})
    if lexer.take_keyword(*known):
        return int(known[name])
    if name[:1].isdigit() and (number := parse_number(lexer, name)) < 1 << 32:
        lexer.symbol()
        return number
    raise lexer.unexpected(f"a 32-bit number or a known name that starts with {prefix}")


class SectionsReader:
    def __init__(self, block: "Block", bans: list[CrossReferenceBan]) -> None:
        self.block, self.bans = block, bans

    def read_statement(self, lexer: Lexer) -> list[Statement]:
        if computation := read_computation(lexer):
            return [computation]
        if lexer.take_keyword("OVERLAY"):
            return self._overlay(lexer)
        if lexer.take_keyword("CLASS"):
            raise lexer.error("CLASS is not supported: name the input sections where they go")
        return [self.read_description(lexer)]

    def read_description(self, lexer: Lexer) -> Description:
        output = _new_description(lexer)
        if not lexer.sees(":") and not _read_type(lexer, output):
            output.address = read_expression(lexer)
            _read_type(lexer, output)
        lexer.expect(":")
        while not lexer.sees("{"):
            _read_attribute(lexer, output)
        self._read_body(lexer, output)
        _read_trailer(lexer, output)
        return output

    def _read_body(self, outer: Lexer, output: Description) -> None:
        for lexer in self.block(outer):
            place = lexer.place()
            if computation := read_computation(lexer):
                output.body.append(computation)
            elif keyword := lexer.take_keyword(*DATA_SIZES):
                output.body.append(Data(place, read_parenthesized(lexer), DATA_SIZES[keyword]))
            elif lexer.take_keyword("ASCIZ"):
                text = os.fsencode(lexer.argument() if lexer.sees("(") else lexer.word())
                for byte in text.replace(b"\\n", b"\n").replace(b"\\r", b"\r").replace(b"\\t", b"\t") + b"\0":
                    output.body.append(Data(place, Expression(place, syntax.NUMBER, number=byte), 1))
            elif lexer.take_keyword("FILL"):
                lexer.expect("(")
                output.body.append(read_fill(lexer))
                lexer.expect(")")
            elif (rule := _read_rule(lexer)).file.name not in WITHOUT_EFFECT:
                output.body.append(rule)

    def _overlay(self, lexer: Lexer) -> list[Statement]:
        """Each member is stored after the one before, and has symbols for its place in storage."""
        whole = Description(lexer.place(), b"")
        if not lexer.sees(":"):
            whole.address = read_expression(lexer)
        lexer.expect(":")
        is_isolated = lexer.take_keyword("NOCROSSREFS")
        while not lexer.sees("{"):
            _read_attribute(lexer, whole)
        members = []
        for inner in self.block(lexer):
            members.append(_new_description(inner))
            self._read_body(inner, members[-1])
            _read_trailer(inner, members[-1])
        _read_trailer(lexer, whole)

        statements: list[Statement] = []
        for member in members:
            member.overlay, member.address, member.load_address = members, whole.address, whole.load_address
            member.region, member.load_region = whole.region, whole.load_region
            member.member_alignment = whole.member_alignment
            member.fill, member.segments = member.fill or whole.fill, member.segments or whole.segments
            statements += [member, *_load_symbols(member)]
        if is_isolated:
            names = [member.name for member in members]
            self.bans.append(CrossReferenceBan(whole.place, names, names))
        return statements


def _new_description(lexer: Lexer) -> Description:
    place = lexer.place()
    return Description(place, os.fsencode(lexer.word(":", "an output section, an assignment or '}'")))


def _load_symbols(member: Description) -> list[Statement]:
    place, name = member.place, os.fsdecode(member.name)
    stem = "".join(each for each in name if each.isalnum() or each == "_")
    start = Expression(place, "LOADADDR", name=name)
    stop = Expression(place, "+", start, Expression(place, "SIZEOF", name=name))
    return [
        Assignment(place, f"__load_start_{stem}", start, "PROVIDE"),
        Assignment(place, f"__load_stop_{stem}", stop, "PROVIDE"),
    ]


def _read_type(lexer: Lexer, output: Description) -> bool:
    """Read `(NOLOAD)` or the like, unless the parenthesis opens an address."""
    start = lexer.position
    if not lexer.take("(") or not (lexer.sees(")") or lexer.peek() in TYPE_KEYWORDS):
        lexer.position = start
        return False
    keyword = lexer.take_keyword(*TYPE_KEYWORDS)
    if keyword == "NOLOAD":
        output.type = abi.SHT_NOBITS
    elif keyword == "TYPE":
        lexer.expect("=")
        output.type = read_constant(lexer, "SHT_")
    elif keyword == "READONLY":
        output.without_flags |= abi.SHF_WRITE
        _read_type(lexer, output)
    elif keyword:
        output.without_flags |= abi.SHF_ALLOC
    lexer.expect(")")
    return True


def _read_attribute(lexer: Lexer, output: Description) -> None:
    if lexer.take_keyword("AT"):
        output.load_address = read_parenthesized(lexer)
    elif lexer.take_keyword("ALIGN"):
        output.alignment = read_parenthesized(lexer)
    elif lexer.take_keyword("SUBALIGN"):
        output.member_alignment = read_parenthesized(lexer)
    elif lexer.take_keyword("ALIGN_WITH_INPUT"):
        output.aligns_with_input = True
    elif keyword := lexer.take_keyword("ONLY_IF_RO", "ONLY_IF_RW"):
        output.constraint = keyword
    else:
        raise lexer.unexpected("'{'")


def _read_trailer(lexer: Lexer, output: Description) -> None:
    while True:
        if lexer.take(">"):
            output.region = lexer.word(":=>/", "a memory region")
        elif lexer.take_keyword("AT"):
            lexer.expect(">")
            output.load_region = lexer.word(":=>/", "a memory region")
            if output.load_address:
                raise lexer.error(f"{printable(output.name)} has both a load address and a load region")
        elif lexer.take(":"):
            output.segments = [*(output.segments or []), lexer.word(":=/", "a program header")]
        elif lexer.take("="):
            output.fill = read_fill(lexer)
        else:
            lexer.take(",")
            return


def _read_rule(lexer: Lexer) -> InputRule:
    rule = InputRule(lexer.place())
    if lexer.take_keyword("KEEP"):
        lexer.expect("(")
        rule.is_kept = True
    if lexer.take_keyword("INPUT_SECTION_FLAGS"):
        _read_flags(lexer, rule)
    rule.file = _read_pattern(lexer, "input sections, an assignment or '}'")
    if lexer.take("("):
        while not rule.patterns or not lexer.take(")"):
            rule.patterns.append(_read_pattern(lexer, "a section's name" + " or ')'" * bool(rule.patterns)))
            lexer.take(",")
    else:
        rule.patterns.append(SectionPattern(b"*", [], ()))
    if rule.is_kept:
        lexer.expect(")")
    return rule


def _read_flags(lexer: Lexer, rule: InputRule) -> None:
    lexer.expect("(")
    while True:
        if lexer.take("!"):
            rule.without_flags |= read_constant(lexer, "SHF_")
        else:
            rule.with_flags |= read_constant(lexer, "SHF_")
        if not lexer.take("&"):
            return lexer.expect(")")


def _read_pattern(lexer: Lexer, wanted: str) -> SectionPattern:
    """A pattern for files or sections, inside any calls that sort, and after any files to leave out."""
    order: list[str] = []
    excluded: list[bytes] = []
    while keyword := lexer.take_keyword(*ORDERS, "EXCLUDE_FILE"):
        if keyword == "EXCLUDE_FILE":
            excluded += map(os.fsencode, lexer.words())
        else:
            lexer.expect("(")
            order.append(ORDERS[keyword])
            if len(order) > SORT_DEPTH_LIMIT:
                raise lexer.error("the sorting is nested too deeply")
    name = os.fsencode(lexer.word("=", wanted))
    for _ in order:
        lexer.expect(")")
    return SectionPattern(name, excluded, tuple(order))
