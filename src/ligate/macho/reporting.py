"""Put the link's errors into words. Imported only when there is something to say."""

from ligate.core.errors import demangle, printable
from ligate.macho import kinds, problems
from ligate.macho import symbols as sym
from ligate.macho.layout import Layout
from ligate.macho.program import Program
from ligate.macho.symbols import Symbols

REFERENCES_SHOWN = 3

COMPLAINTS = {
    problems.NEEDS_GOT: "is in a library, but is not reached through the GOT; declare it without hiding it",
    problems.NOT_WRITABLE: "has a pointer to it in a read-only segment; move the pointer to __DATA",
    problems.ABSOLUTE_ADDRESS: "has a 32-bit address, in an image that can move; recompile with -fPIC",
    problems.FIXED_DISTANCE: "is absolute, so code that can move must reach it through the GOT",
    problems.UNLINKED: "lies in a section that is not linked",
    problems.THREAD_LOCAL_MISMATCH: "is thread-local in its definition or in a use, but not in both",
    problems.CALL_WITH_ADDEND: "is in a library, and a call to it cannot have an offset",
    problems.NOT_A_LOAD: "is reached through the GOT by an instruction that is not a 64-bit load: {:#x}",
    problems.OUT_OF_RANGE: "is out of range of a reference to it: the distance is {}",
    problems.MISALIGNED: "is not aligned to the {} bytes that a load or store of it requires",
}


def display_name(symbols: Symbols, row: int) -> str:
    name = symbols.name(row)
    is_demangled = symbols.files.inputs.settings.demangle and name.startswith((b"__Z", b"__R"))
    return demangle(name[1:]) if is_demangled else printable(name)


def report_duplicates(symbols: Symbols, rows: list[int]) -> None:
    by_target: dict[int, list[int]] = {}
    for row in rows:
        by_target.setdefault(symbols.target[row], []).append(row)
    for target, losers in by_target.items():
        places = "".join(f"\n>>> defined in {symbols.describe_file(row)}" for row in [target, *losers])
        symbols.files.inputs.diagnostics.error(f"duplicate symbol: {display_name(symbols, target)}{places}")


class Reporter:
    def __init__(self, program: Program) -> None:
        self.program, self.diagnostics = program, program.diagnostics
        self.symbols, self.atoms, self.references = program.symbols, program.atoms, program.references

    def name(self, row: int) -> str:
        return display_name(self.symbols, row)

    def duplicates(self, rows: list[int]) -> None:
        report_duplicates(self.symbols, rows)

    def undefined_by_option(self, row: int, option: str) -> None:
        self._error(f"undefined symbol: {self.name(row)}", [f"referenced by {option}"])

    def reference_problems(self, found: list[problems.Problem]) -> None:
        """Once for each target and cause."""
        groups: dict[tuple[int, int], list[problems.Problem]] = {}
        for problem in sorted(found):
            groups.setdefault((problem[2], self.references.target[problem[1]]), []).append(problem)
        for (cause, target), group in groups.items():
            subject = self.name(target) if target >= 0 else self.describe_atom(~target)
            if cause == problems.UNDEFINED:
                headline = f"undefined symbol: {subject}"
            else:
                headline = f"{subject} {COMPLAINTS[cause].format(group[0][3])}"
            is_elsewhere = target >= 0 and self.symbols.file[target] != self.atoms_file(group[0][0])
            is_defined = is_elsewhere and not self.symbols.flags[target] & (sym.UNDEFINED | sym.BOUNDARY)
            hints = self.program.inputs.unmet_options if cause == problems.UNDEFINED else []
            origin = [f"defined in {self.symbols.describe_file(target)}"] if is_defined else []
            self._error(headline, [*self._users([atom for atom, _, _, _ in group]), *origin, *hints])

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

    def _users(self, atoms: list[int]) -> list[str]:
        distinct = list(dict.fromkeys(atoms))
        lines = [f"referenced by {self._place(atom)}" for atom in distinct[:REFERENCES_SHOWN]]
        shown = set(distinct[:REFERENCES_SHOWN])
        more = sum(atom not in shown for atom in atoms)
        return [*lines, f"referenced {more} more times"] if more else lines

    def _place(self, atom: int) -> str:
        origin = self.describe_file(atom)
        if self.atoms.symbol[atom] < 0:
            return f"{origin}, at {self.describe_atom(atom)}"
        is_code = self.atoms.sections.role[self.atoms.section[atom]] & kinds.CODE
        return f"{origin}, in {'function' if is_code else 'variable'} {self.describe_atom(atom)}"

    def _error(self, headline: str, lines: list[str]) -> None:
        self.diagnostics.error("\n>>> ".join([headline, *lines]))
