"""Name things for messages, and sort the link's errors by cause, for `ligate.explain.errors`."""

from ligate.core.errors import demangle, printable
from ligate.macho import kinds, problems
from ligate.macho import symbols as sym
from ligate.macho.layout import Layout
from ligate.macho.program import Program
from ligate.macho.symbols import Symbols

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.explain.errors.reports import Unusable
    from ligate.macho.failed_link import MachOLink

COMPLAINTS = {
    problems.NEEDS_GOT: "is in a library, but is not reached through the GOT",
    problems.NOT_WRITABLE: "has a pointer to it in a read-only segment; move the pointer to __DATA",
    problems.ABSOLUTE_ADDRESS: "is reached by an absolute address, in an image that can move",
    problems.FIXED_DISTANCE: "is absolute, so code that can move must reach it through the GOT",
    problems.UNLINKED: "lies in a section that is not linked",
    problems.THREAD_LOCAL_MISMATCH: "is thread-local in its definition or in a use, but not in both",
    problems.CALL_WITH_ADDEND: "is in a library, and a call to it cannot have an offset",
    problems.NOT_A_LOAD: "is reached through the GOT by an instruction that is not a 64-bit load: {:#x}",
    problems.OUT_OF_RANGE: "is out of range of a reference to it: the distance is {}",
    problems.MISALIGNED: "is not aligned to the {} bytes that a load or store of it requires",
}
HIDDEN_DECLARATION = "the code in {} declares it as hidden: remove that visibility, and recompile"


def display_name(symbols: Symbols, row: int) -> str:
    name = symbols.name(row)
    is_demangled = symbols.files.inputs.settings.demangle and name.startswith((b"__Z", b"__R"))
    return demangle(name[1:]) if is_demangled else printable(name)


def report_duplicates(symbols: Symbols, rows: list[int]) -> None:
    if rows:
        from ligate.explain.errors import reports
        from ligate.macho.failed_link import MachOLink

        reports.report_duplicates(MachOLink(symbols), [(symbols.target[row], row) for row in rows])


def warn_of_undefined(symbols: Symbols, names: list[bytes]) -> None:
    """References have not been read yet, so there are hints but no places."""
    if not symbols.files.inputs.diagnostics.is_silent:
        from ligate.explain.errors.reports import Undefined, report_undefined
        from ligate.macho.failed_link import MachOLink

        report_undefined(MachOLink(symbols), [Undefined(name, []) for name in names], are_warnings=True)


class Reporter:
    def __init__(self, program: Program) -> None:
        self.program, self.diagnostics = program, program.diagnostics
        self.symbols, self.atoms, self.references = program.symbols, program.atoms, program.references

    def name(self, row: int) -> str:
        return display_name(self.symbols, row)

    def undefined_by_options(self, users: dict[int, str]) -> None:
        """`users` says, by row, what demands each symbol."""
        from ligate.explain.errors.reports import Undefined, report_undefined

        report_undefined(
            self._link(), [Undefined(self.symbols.name(row), [user]) for row, user in users.items()]
        )

    def reference_problems(self, found: list[problems.Problem]) -> None:
        """Once for each target and cause."""
        from ligate.explain.errors.reports import Undefined, report_relocations, report_undefined

        groups: dict[tuple[int, int], list[problems.Problem]] = {}
        targets, undefined, unusable = self.references.target, [], []
        for problem in sorted(found):
            groups.setdefault((problem[2], targets[problem[1]]), []).append(problem)
        for (cause, target), group in groups.items():
            if cause == problems.UNDEFINED:
                undefined.append(Undefined(self.symbols.name(target), [each[:2] for each in group]))
            else:
                unusable.append(self._unusable(group, target))
        link = self._link()
        report_undefined(link, undefined)
        report_relocations(link, unusable)

    def _unusable(self, group: list[problems.Problem], target: int) -> "Unusable":
        from ligate.explain.errors.reports import Unusable

        atom, _, cause, value = group[0]
        is_code = self._is_code(atom)
        cause = problems.ABSOLUTE_ADDRESS if cause == problems.NOT_WRITABLE and is_code else cause
        subject = self.name(target) if target >= 0 else self.describe_atom(~target)
        name = self.symbols.name(target) if target >= 0 else None
        problem = Unusable(f"{subject} {COMPLAINTS[cause].format(value)}", name, [each[:2] for each in group])
        problem.is_misdeclared = cause == problems.THREAD_LOCAL_MISMATCH
        if cause == problems.NEEDS_GOT and is_code:
            problem.fix = HIDDEN_DECLARATION
        elif cause == problems.ABSOLUTE_ADDRESS and is_code:
            problem.needs("-fPIC", ", and not -mcmodel=large")
        is_elsewhere = target >= 0 and self.symbols.file[target] != self.atoms_file(atom)
        if is_elsewhere and not self.symbols.flags[target] & (sym.UNDEFINED | sym.BOUNDARY):
            problem.definition = target
        return problem

    def _link(self) -> "MachOLink":
        from ligate.macho.failed_link import MachOLink

        link = MachOLink(self.symbols)
        link.references = self.references
        return link

    def describe_address(self, address: int, layout: Layout) -> str:
        from bisect import bisect_right

        output = next(each for each in layout.sections if 0 <= address - each.address < each.size)
        span = output.members.start, output.members.stop
        member = bisect_right(memoryview(layout.members.offset), address - output.address, *span) - 1
        return self._place(layout.members.atom[member])

    def atoms_file(self, atom: int) -> int:
        return self.atoms.sections.file[self.atoms.section[atom]]

    def describe_file(self, atom: int) -> str:
        return self.program.files.describe(self.atoms_file(atom))

    def describe_atom(self, atom: int) -> str:
        row = self.atoms.symbol[atom]
        if row >= 0:
            return self.name(row)
        return f"{self.atoms.sections.describe(self.atoms.section[atom])}+{self.atoms.offset[atom]:#x}"

    def _place(self, atom: int) -> str:
        origin = self.describe_file(atom)
        if self.atoms.symbol[atom] < 0:
            return f"{origin}, at {self.describe_atom(atom)}"
        return f"{origin}, in {'function' if self._is_code(atom) else 'variable'} {self.describe_atom(atom)}"

    def _is_code(self, atom: int) -> bool:
        return bool(self.atoms.sections.role[self.atoms.section[atom]] & kinds.CODE)
