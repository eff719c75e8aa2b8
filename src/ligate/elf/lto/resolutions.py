"""Tell the compiler what became of each symbol of its intermediate code.

The answers set the optimizer's freedom. A definition that only intermediate code mentions (IRONLY) may be
inlined, renamed or dropped. One that the output also exports (IRONLY_EXP) must stay, unless every other
module that needs it has its own copy, as with an inline function. Any other must stay as it is.
"""

import os

from ligate.elf import symbols as sym
from ligate.elf.lto.plugin import LDPK_COMMON, Claim, Plugin, Symbol
from ligate.elf.naming import common_symbols
from ligate.elf.program import Program
from ligate.elf.script.syntax import names_in
from ligate.formats.elf import abi

LDPR_UNDEF, LDPR_PREVAILING_DEF, LDPR_PREVAILING_DEF_IRONLY, LDPR_PREEMPTED_REG = range(1, 5)
LDPR_PREEMPTED_IR, LDPR_RESOLVED_IR, LDPR_RESOLVED_EXEC, LDPR_RESOLVED_DYN = range(5, 9)
LDPR_PREVAILING_DEF_IRONLY_EXP = 9


class Resolutions:
    """The answers to one plugin, from a program of stand-ins whose exports are decided.

    Another plugin's intermediate code counts as machine code.
    """

    def __init__(self, program: Program, claims: dict[int, Claim], plugin: Plugin) -> None:
        files, symbols = program.files, program.symbols
        self.program, self.settings = program, files.inputs.settings
        self.target, self.flags = memoryview(symbols.target), memoryview(symbols.flags)
        self.section, self.file = memoryview(symbols.section), memoryview(symbols.file)
        self.first_global = memoryview(files.first_global)
        objects = [file for file in memoryview(files.loaded) if files.type[file] == abi.ET_REL]
        self.claims = {
            file: claims[file] for file in objects if file in claims and claims[file].plugin is plugin
        }
        self.native = [file for file in objects if file not in self.claims]
        self.used_outside = self._targets_used_outside()
        self.common_owner = self._choose_commons()

        self.by_file = {
            file: bytes(self._resolve(*each) for each in enumerate(claim.symbols, self.first_global[file]))
            for file, claim in self.claims.items()
        }

    def definitions(self, *resolutions: int) -> dict[bytes, int]:
        """The definitions that got one of these answers: the flags of each by its name."""
        return {
            symbol.name: self.flags[self.target[row]]
            for file, claim in self.claims.items()
            for row, symbol in enumerate(claim.symbols, self.first_global[file])
            if self.by_file[file][row - self.first_global[file]] in resolutions
        }

    def _rows(self, file: int) -> range:
        return range(self.first_global[file], self.program.files.first_symbol[file + 1])

    def _targets_used_outside(self) -> set[int]:
        """Whatever machine code mentions, which includes the linker's own object, with -u, -e and scripts."""
        names = [self.settings.init, self.settings.fini]
        if commands := self.program.files.inputs.script.commands:  # these load no member, but are read
            names += [*names_in(commands.everything()), *names_in(commands.everything(), "DEFINED")]
        used = {self.program.symbols.find(os.fsencode(name)) for name in names}
        for rows in map(self._rows, self.native):
            used.update(self.target[rows.start : rows.stop])
        return used

    def _choose_commons(self) -> dict[int, int]:
        """The row that is to hold each common target: the largest, as the compiler drops those that lose."""
        bids: list[tuple[float, int]] = []
        for file, claim in self.claims.items():
            for row, symbol in enumerate(claim.symbols, self.first_global[file]):
                if symbol.kind == LDPK_COMMON:
                    bids.append((symbol.size or float("inf"), row))  # LLVM gives no sizes
        for file in self.native if bids else []:
            bids += common_symbols(self.program.symbols, file)
        owners: dict[int, int] = {}
        for _, row in sorted(bids, key=lambda bid: -bid[0]):
            if self.section[self.target[row]] == sym.COMMON:
                owners.setdefault(self.target[row], row)
        return owners

    def _resolve(self, row: int, symbol: Symbol) -> int:
        target = self.target[row]
        owner = self.common_owner.get(target, target)
        section, is_intermediate = self.section[target], self.file[owner] in self.claims
        if symbol.is_reference:
            if section in (sym.UNDEFINED, sym.DISCARDED):
                return LDPR_UNDEF
            if section == sym.SHARED:
                return LDPR_RESOLVED_DYN
            return LDPR_RESOLVED_IR if is_intermediate else LDPR_RESOLVED_EXEC
        if owner != row or section == sym.DISCARDED:
            return LDPR_PREEMPTED_IR if is_intermediate else LDPR_PREEMPTED_REG
        flags = self.flags[target]
        if target in self.used_outside or flags & sym.VERSIONED or self.settings.relocatable:
            return LDPR_PREVAILING_DEF
        if flags & sym.EXPORTED:
            return LDPR_PREVAILING_DEF if flags & sym.SEEN_BY_LIBRARY else LDPR_PREVAILING_DEF_IRONLY_EXP
        return LDPR_PREVAILING_DEF_IRONLY
