"""Sort the link's errors by cause, for `ligate.explain.errors`. Imported only when there are any."""

from ligate.core.errors import printable
from ligate.elf import actions as act
from ligate.elf import symbols as sym
from ligate.elf.arch import base as kinds
from ligate.elf.failed_link import ElfLink
from ligate.elf.relocations import Problem, Relocations
from ligate.elf.searching import name_of
from ligate.explain.errors.reports import (
    REFERENCES_SHOWN,
    Undefined,
    Unusable,
    is_in_full,
    report_duplicates,
    report_relocations,
    report_undefined,
)
from ligate.formats.elf import abi

COMPLAINTS = {
    act.REPORT_DISCARDED: "refers to a section that was discarded",
    act.REPORT_NOT_PIC: "cannot be used here",
    act.REPORT_NOT_PIE: "cannot be used in a position-independent executable",
    act.REPORT_FIXED_DISTANCE: "reaches an absolute address from code that can move",
    act.REPORT_TLS_MISMATCH: "disagrees with the definition on whether the symbol is thread-local",
    act.REPORT_TLS_SEQUENCE: "is not on an instruction that the ABI allows for it",
    act.REPORT_TYPE: "is not supported: the input is damaged, or needs a newer linker",
    act.REPORT_MISALIGNED: "refers to an address that is not aligned as its instruction requires",
    act.REPORT_GOT_ADDEND: "has an addend, which a reference to the GOT cannot have",
    act.REPORT_TEXT_RELOCATION: "makes the loader write to a read-only section",
}
FLAGS = {
    act.REPORT_NOT_PIC: "-fPIC",
    act.REPORT_NOT_PIE: "-fPIE",
    act.REPORT_FIXED_DISTANCE: "-fPIC",
    act.REPORT_TEXT_RELOCATION: "-fPIC",
}
CODE_MODELS = {abi.EM_X86_64: "-mcmodel=medium", abi.EM_AARCH64: "-mcmodel=large"}


class Reporter:
    def __init__(self, relocations: Relocations) -> None:
        self.relocations, self.settings, self.link = relocations, relocations.settings, ElfLink(relocations)
        self.symbols, self.sections = relocations.symbols, relocations.sections

    def duplicates(self, rows: list[int]) -> None:
        report_duplicates(self.link, [(self.symbols.target[row], row) for row in rows])

    def references(self, unmet: list[int], required: list[bytes]) -> None:
        """Report the relocations' problems so far, the `unmet` rows of libraries, and missing names."""
        undefined = {name: Undefined(name, ["--require-defined"]) for name in required}
        unusable = []
        for (action, target, _), problems in self._grouped().items():
            uses = [(section, relocation) for section, relocation, _, _ in problems]
            if action == act.REPORT_UNDEFINED:
                name = name_of(self.symbols, target)
                undefined[name] = Undefined(name, [*uses], bool(self.symbols.flags[target] & sym.VISIBILITY))
            elif action != act.REPORT_TEXT_RELOCATION or not self.settings.text_relocations:
                unusable.append(self._unusable(problems[0], uses))
        for row in unmet:
            name, target = name_of(self.symbols, row), self.symbols.target[row]
            problem = undefined.setdefault(name, Undefined(name, []))
            problem.uses.append(self.symbols.files.describe(self.symbols.file[row]))
            if (
                self.symbols.section[target] not in (sym.UNDEFINED, sym.SHARED, sym.DISCARDED)
                and not problem.unexported
            ):
                problem.unexported = self.link.define(target, True)
                problem.unexported.reach = self.link.reach_of(target)
        report_undefined(self.link, list(undefined.values()))
        report_relocations(self.link, unusable)

    def warn_of_undefined(self, users: dict[int, list[int]]) -> None:
        """`users` has the rows that mention each symbol. The scan let their relocations pass unnoted."""
        files, problems = self.symbols.files, []
        first_uses: dict[int, dict[int, tuple[int, int]]] = {}
        for index, (target, rows) in enumerate(users.items()):
            problems.append(problem := Undefined(name_of(self.symbols, target), []))
            for row in rows:
                file = self.symbols.file[row]
                is_shown = is_in_full(self.link, index) and len(problem.uses) < REFERENCES_SHOWN
                if is_shown and file not in first_uses and files.type[file] == abi.ET_REL:
                    first_uses[file] = self._first_uses(file)
                use = first_uses.get(file, {}).get(row)
                problem.uses.append(use or self.link.origin_of(file, row, -1))
        report_undefined(self.link, problems, are_warnings=True)

    def _first_uses(self, file: int) -> dict[int, tuple[int, int]]:
        """Of each symbol that an object's code and data refer to."""
        sections, files, uses = self.sections, self.symbols.files, dict[int, tuple[int, int]]()
        for section in range(sections.first[files.rank[file] - 1], sections.first[files.rank[file]]):
            count, size = sections.relocation_count[section], files.elf.relocation_size
            start = sections.relocations[section]
            if sections.flags[section] & abi.SHF_ALLOC and start > 0:
                for relocation in range(start, start + count * size, size):
                    uses.setdefault(self.relocations.describe(section, relocation)[1], (section, relocation))
        return uses

    def _grouped(self) -> dict[tuple[int, int, int], list[Problem]]:
        """By cause, symbol and type. A file's local symbols count as one, and all text relocations."""
        groups: dict[tuple[int, int, int], list[Problem]] = {}
        describe, targets, flags = self.relocations.describe, self.symbols.target, self.symbols.flags
        for problem in sorted(self.relocations.problems):
            section, relocation, action, _ = problem
            if action == act.REPORT_DISCARDED and self.sections.name(section).startswith(
                b".gcc_except_table"
            ):
                continue  # the table of a function that lost to another copy: nothing will read it
            r_type, symbol, _ = describe(section, relocation)
            target = targets[symbol]
            if action == act.REPORT_UNDEFINED:
                key = action, target, 0
            elif action == act.REPORT_TEXT_RELOCATION:
                key = action, 0, 0
            else:
                key = action, target if flags[target] & sym.GLOBAL else ~self.sections.file[section], r_type
            groups.setdefault(key, []).append(problem)
        self.relocations.problems.clear()
        return groups

    def _unusable(self, first: Problem, uses: list[tuple[int, int]]) -> Unusable:
        section, relocation, action, value = first
        r_type, symbol, _ = self.relocations.describe(section, relocation)
        arch, target = self.relocations.arch, self.symbols.target[symbol]
        if action == act.REPORT_OVERFLOW:
            complaint = f"is out of range: {value} is not in [{arch.lowest[r_type]}, {arch.highest[r_type]}]"
            complaint += "; try --no-relax" if arch.kind[r_type] == kinds.GOT_LOAD else ""
        elif action == act.REPORT_NOT_PIC and self.settings.shared:
            complaint = "cannot be used in a shared object"
        else:
            complaint = COMPLAINTS[action]
        headline = f"relocation {arch.names.get(r_type, f'type {r_type}')} against {self._name(symbol)}"
        problem = Unusable(f"{headline} {complaint}", name_of(self.symbols, symbol) or None, uses)
        problem.is_warning = action == act.REPORT_TEXT_RELOCATION and self.settings.text_relocations is None
        is_defined = self.symbols.section[target] not in (sym.UNDEFINED, sym.BOUNDARY)
        if is_defined and self.symbols.file[target] != self.sections.file[section]:
            problem.definition = target
        problem.is_misdeclared = action == act.REPORT_TLS_MISMATCH
        if action in FLAGS:
            problem.needs(FLAGS[action], ", or link with -no-pie" if action == act.REPORT_NOT_PIE else "")
        elif action == act.REPORT_OVERFLOW and self._is_far_data(first, r_type, target):
            problem.option = CODE_MODELS[self.symbols.files.machine]
            problem.fix = f"the code in {{}} expects all data to be near: recompile with {problem.option}"
        return problem

    def _is_far_data(self, problem: Problem, r_type: int, target: int) -> bool:
        home, flags = self.symbols.section[target], self.sections.flags
        is_data = home >= 0 and not flags[home] & (abi.SHF_EXECINSTR | abi.SHF_TLS)
        is_far = abs(problem[3]) >= 1 << 31 and self.relocations.arch.kind[r_type] != kinds.GOT_LOAD
        from_code = bool(flags[problem[0]] & abi.SHF_EXECINSTR)
        return is_data and is_far and from_code and self.symbols.files.machine in CODE_MODELS

    def _name(self, row: int) -> str:
        section = self.symbols.section[row]
        if self.symbols.flags[row] & sym.TYPE == abi.STT_SECTION:
            return printable(self.sections.name(section)) if section >= 0 else "a section"
        return self.link.spell(name_of(self.symbols, row))
