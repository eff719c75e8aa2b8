"""What a linker script says, as objects."""

from ligate.elf.script.lexer import Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

DOT = "."
DISCARD = b"/DISCARD/"
NUMBER, SYMBOL, NEGATE = "number", "symbol", "negate"  # operators that a script does not spell


class Expression:
    """An operator or function with its operands. `name` is a symbol, section, region or message."""

    def __init__(
        self, place: Place, operator: str, *operands: "Expression", name: str = "", number: int = 0
    ) -> None:
        self.place, self.operator, self.operands = place, operator, operands
        self.name, self.number = name, number
        self.depth: int = 1 + max((each.depth for each in operands), default=0)

    def names(self, operator: str) -> "Iterator[str]":
        """The names that one operator is applied to, at any depth."""
        if self.operator == operator:
            yield self.name
        for operand in self.operands:
            yield from operand.names(operator)


class Statement:
    def __init__(self, place: Place) -> None:
        self.place = place

    def expressions(self) -> "Iterable[Expression | None]":
        """Its own, without those of the statements that it holds."""
        return ()


class Computation(Statement):
    """A statement that is one expression. As such, it is an assertion."""

    def __init__(self, place: Place, value: Expression) -> None:
        super().__init__(place)
        self.value = value

    def expressions(self) -> "Iterable[Expression]":
        return (self.value,)


class Assignment(Computation):
    def __init__(self, place: Place, name: str, value: Expression, keyword: str = "") -> None:
        super().__init__(place, value)
        self.name = name
        self.is_provided = keyword.startswith("PROVIDE")
        self.is_hidden = keyword.endswith("HIDDEN")


class Data(Computation):
    def __init__(self, place: Place, value: Expression, size: int) -> None:
        super().__init__(place, value)
        self.size = size


class Fill(Computation):
    """A plain hexadecimal number is a pattern as long as its digits. Any other value is four bytes."""

    def __init__(self, place: Place, value: Expression, pattern: bytes) -> None:
        super().__init__(place, value)
        self.pattern = pattern


class SectionPattern:
    def __init__(self, name: bytes, excluded_files: list[bytes], order: tuple[str, ...]) -> None:
        self.name, self.excluded_files, self.order = name, excluded_files, order


class InputRule(Statement):
    """`FILE(SECTION...)`: the input sections that go here."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.file = SectionPattern(b"*", [], ())
        self.patterns: list[SectionPattern] = []
        self.is_kept = False
        self.with_flags = self.without_flags = 0


class Description(Statement):
    """An output section."""

    def __init__(self, place: Place, name: bytes) -> None:
        super().__init__(place)
        self.name = name
        self.body: list[Statement] = []
        self.address: Expression | None = None
        self.load_address: Expression | None = None
        self.alignment: Expression | None = None
        self.member_alignment: Expression | None = None
        self.fill: Fill | None = None
        self.type = 0  # SHT_*, if the script sets it
        self.without_flags = 0
        self.constraint = ""  # ONLY_IF_RO or ONLY_IF_RW
        self.aligns_with_input = False
        self.region = self.load_region = ""
        self.segments: list[str] | None = None  # None: those of the section before
        self.overlay: list[Description] = []  # all that share its address, itself included

    def expressions(self) -> "Iterable[Expression | None]":
        fill = self.fill.value if self.fill else None
        return self.address, self.load_address, self.alignment, self.member_alignment, fill


class Region(Statement):
    def __init__(self, place: Place, name: str, origin: Expression, length: Expression) -> None:
        super().__init__(place)
        self.name, self.origin, self.length = name, origin, length
        self.accepts = self.refuses = ""  # letters of "rwxai"

    def expressions(self) -> "Iterable[Expression]":
        return self.origin, self.length


class SegmentDescription(Statement):
    def __init__(self, place: Place, name: str, type: int) -> None:
        super().__init__(place)
        self.name, self.type = name, type
        self.has_file_header = self.has_program_headers = False
        self.load_address: Expression | None = None
        self.flags: Expression | None = None

    def expressions(self) -> "Iterable[Expression | None]":
        return self.load_address, self.flags


class Insertion(Statement):
    """Statements for a place in another layout. With no anchor, that is after its loaded sections."""

    def __init__(self, place: Place, body: list[Statement], anchor: bytes, is_after: bool) -> None:
        super().__init__(place)
        self.body, self.anchor, self.is_after = body, anchor, is_after


class CrossReferenceBan(Statement):
    def __init__(self, place: Place, sources: list[bytes], targets: list[bytes]) -> None:
        super().__init__(place)
        self.sources, self.targets = sources, targets


def walk(statements: "Iterable[Statement]") -> "Iterator[Statement]":
    for statement in statements:
        yield statement
        if isinstance(statement, Description | Insertion):
            yield from walk(statement.body)


def names_in(statements: "Iterable[Statement]", operator: str = SYMBOL) -> list[str]:
    expressions = (each for statement in statements for each in statement.expressions() if each)
    return [name for each in expressions for name in each.names(operator) if name != DOT]


class Commands:
    """All scripts together."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []  # in order, both inside SECTIONS and outside it
        self.replaces_layout = False
        self.overwrites: list[Description] = []
        self.regions: dict[str, Region] = {}  # by name and by alias
        self.segments: list[SegmentDescription] | None = None
        self.bans: list[CrossReferenceBan] = []
        self.externs: list[str] = []
        self.numbers_are_plain = False  # LD_FEATURE("SANE_EXPR")

    @property
    def affects_layout(self) -> bool:
        has_insertions = any(isinstance(each, Insertion) for each in self.statements)
        return self.replaces_layout or has_insertions or bool(self.overwrites or self.segments)

    def everything(self) -> list[Statement]:
        return [*walk([*self.statements, *self.overwrites]), *(self.segments or [])]

    def descriptions(self) -> list[Description]:
        """In the order in which they choose input sections: those that amend a layout come first."""
        inserted = [each for each in self.statements if isinstance(each, Insertion)]
        statements = [*self.overwrites, *walk(inserted), *self.statements]
        replaced = {each.name for each in self.overwrites}
        found = [each for each in statements if isinstance(each, Description)]
        return [each for each in found if each in self.overwrites or each.name not in replaced]

    def drop_descriptions_but(self, kept: list[Description]) -> None:
        """The statements inside an output section that ONLY_IF_RO or the like rules out have no effect."""
        for dropped in {each for each in self.everything() if isinstance(each, Description)}.difference(kept):
            dropped.body = []

    def defined_symbols(self) -> list[str]:
        """Those that are certainly assigned, and whose value in an object is of no interest."""
        assigned: dict[str, None] = {}
        consulted = set()
        for statement in self.everything():
            consulted.update(names_in([statement], "DEFINED"))
            if isinstance(statement, Assignment) and not statement.is_provided:
                if statement.name in statement.value.names(SYMBOL):
                    consulted.add(statement.name)
                if statement.name not in consulted:
                    assigned[statement.name] = None
        return [name for name in assigned if name != DOT]

    def provided_from_symbols(self) -> dict[str, list[str]]:
        """The symbols that each PROVIDE reads, if it reads any."""
        offers = [each for each in self.everything() if isinstance(each, Assignment) and each.is_provided]
        return {each.name: names for each in offers if (names := names_in([each]))}

    def wanted_symbols(self) -> list[str]:
        """Those that are certainly read, or whose new value depends on the old."""
        statements = self.everything()
        certain = [each for each in statements if not (isinstance(each, Assignment) and each.is_provided)]
        tested = set(names_in(statements, "DEFINED"))
        names = [name for name in names_in(certain) if name not in tested]
        names += [each.name for each in certain if isinstance(each, Assignment) and each.name != DOT]
        defined = set(self.defined_symbols())
        return [*self.externs, *(name for name in names if name not in defined)]
