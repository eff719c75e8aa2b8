"""Put the link's errors into words. Imported only when there is something to say."""

from ligate.core.errors import Diagnostics, demangle, printable
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.arch.base import GOT_LOAD
from ligate.elf.relocations import Problem, Relocations
from ligate.elf.searching import enclosing_symbol, name_of
from ligate.formats.elf import abi

REFERENCES_SHOWN = 3

COMPLAINTS = {
    act.REPORT_DISCARDED: "refers to a section that was discarded",
    act.REPORT_NOT_PIC: "cannot be used here; recompile with -fPIC",
    act.REPORT_NOT_PIE: "cannot be used in a position-independent executable; recompile with -fPIE",
    act.REPORT_FIXED_DISTANCE: "reaches an absolute address from code that can move; recompile with -fPIC",
    act.REPORT_TLS_MISMATCH: "disagrees with the definition on whether the symbol is thread-local",
    act.REPORT_TLS_SEQUENCE: "is not on an instruction that the ABI allows for it",
    act.REPORT_TYPE: "is not supported: the input is damaged, or needs a newer linker",
    act.REPORT_MISALIGNED: "refers to an address that is not aligned as its instruction requires",
    act.REPORT_GOT_ADDEND: "has an addend, which a reference to the GOT cannot have",
    act.REPORT_TEXT_RELOCATION: "makes the loader write to a read-only section; recompile with -fPIC",
}


class Reporter:
    def __init__(self, relocations: Relocations, diagnostics: Diagnostics) -> None:
        self.relocations, self.diagnostics = relocations, diagnostics
        self.symbols, self.sections = relocations.symbols, relocations.sections
        self.files = self.symbols.files

    def duplicates(self, rows: list[int]) -> None:
        by_target: dict[int, list[int]] = {}
        for row in rows:
            by_target.setdefault(self.symbols.target[row], []).append(row)
        for target, losers in by_target.items():
            places = [f"defined in {self._file_of(row)}" for row in [target, *losers]]
            self._error(f"duplicate symbol: {self._name(target)}", places)

    def library_references(self, rows: list[int]) -> None:
        by_name: dict[str, list[int]] = {}
        for row in rows:
            by_name.setdefault(self._name(row), []).append(row)
        for name, users in by_name.items():
            lines = [f"referenced by {self._file_of(row)}" for row in users]
            target = self.symbols.target[users[0]]
            if self.symbols.section[target] != sym.UNDEFINED:
                lines.append(f"defined in {self._file_of(target)}, but not exported")
            self._error(f"undefined symbol: {name}", lines)

    def relocation_problems(self) -> None:
        """Report the problems met so far, once for each symbol and cause."""
        groups: dict[tuple[int, int, int], list[Problem]] = {}
        for problem in sorted(self.relocations.problems):
            section, relocation, action, _ = problem
            if action == act.REPORT_DISCARDED and self.sections.name(section).startswith(
                b".gcc_except_table"
            ):
                continue  # the table of a function that lost to another copy: nothing will read it
            r_type, symbol, _ = self.relocations.describe(section, relocation)
            target = self.symbols.target[symbol]
            subject = target if self.symbols.flags[target] & sym.GLOBAL else ~self.sections.file[section]
            key = action, subject, 0 if action == act.REPORT_UNDEFINED else r_type
            groups.setdefault((action, 0, 0) if action == act.REPORT_TEXT_RELOCATION else key, []).append(
                problem
            )
        self.relocations.problems.clear()

        allows_text = self.relocations.settings.text_relocations
        for (action, _, _), problems in groups.items():
            message = "\n>>> ".join(
                [self._headline(problems[0]), *self._references(problems), *self._origin(problems[0])]
            )
            if action != act.REPORT_TEXT_RELOCATION or allows_text is False:
                self.diagnostics.error(message)
            elif allows_text is None:
                self.diagnostics.warn(message)

    def _headline(self, problem: Problem) -> str:
        section, relocation, action, value = problem
        r_type, symbol, _ = self.relocations.describe(section, relocation)
        if action == act.REPORT_UNDEFINED:
            is_hidden = self.symbols.flags[self.symbols.target[symbol]] & sym.VISIBILITY
            return f"undefined symbol: {self._name(self.symbols.target[symbol])}" + (
                " (hidden, so no library can define it)" if is_hidden else ""
            )
        arch = self.relocations.arch
        subject = f"relocation {arch.names.get(r_type, f'type {r_type}')} against {self._name(symbol)}"
        if action == act.REPORT_OVERFLOW:
            limits = f"[{arch.lowest[r_type]}, {arch.highest[r_type]}]"
            hint = "; try --no-relax" if arch.kind[r_type] == GOT_LOAD else ""
            return f"{subject} is out of range: {value} is not in {limits}{hint}"
        return f"{subject} {COMPLAINTS[action]}"

    def _references(self, problems: list[Problem]) -> list[str]:
        lines: dict[str, None] = {}
        shown = 0
        while shown < min(len(problems), 10 * REFERENCES_SHOWN):
            line = f"referenced by {self._place(*problems[shown][:2])}"
            if line not in lines and len(lines) == REFERENCES_SHOWN:
                break
            lines[line] = None
            shown += 1
        return (
            [*lines, f"referenced {len(problems) - shown} more times"] if shown < len(problems) else [*lines]
        )

    def _origin(self, problem: Problem) -> list[str]:
        target = self.symbols.target[self.relocations.describe(*problem[:2])[1]]
        is_elsewhere = self.symbols.file[target] != self.sections.file[problem[0]]
        is_defined = self.symbols.section[target] not in (sym.UNDEFINED, sym.BOUNDARY)
        return [f"defined in {self._file_of(target)}"] if is_elsewhere and is_defined else []

    def _place(self, section: int, relocation: int) -> str:
        file, offset = self.sections.file[section], self.relocations.describe(section, relocation)[2]
        holder = enclosing_symbol(self.symbols, file, section, offset)
        subject = self.relocations.describe(section, relocation)[1]
        origin = self._origin_of(file, subject, holder)
        if holder < 0:
            return f"{origin}, at {printable(self.sections.name(section))}+{offset:#x}"
        noun = "function" if self.sections.flags[section] & abi.SHF_EXECINSTR else "variable"
        return f"{origin}, in {noun} {self._name(holder)}"

    def _name(self, row: int) -> str:
        section = self.symbols.section[row]
        if self.symbols.flags[row] & sym.TYPE == abi.STT_SECTION:
            return printable(self.sections.name(section)) if section >= 0 else "a section"
        name = name_of(self.symbols, row)
        return demangle(name) if self.relocations.settings.demangle else printable(name)

    def _file_of(self, row: int) -> str:
        return self._origin_of(self.symbols.file[row], row, row)

    def _origin_of(self, file: int, mentioned: int, holder: int) -> str:
        names = [name_of(self.symbols, row) if row >= 0 else b"" for row in (mentioned, holder)]
        return self.files.source(file).describe_origin(self.files.member[file], *names)

    def _error(self, headline: str, lines: list[str]) -> None:
        self.diagnostics.error("\n>>> ".join([headline, *lines]))
