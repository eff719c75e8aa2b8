"""Replace intermediate code with machine code.

1. The plugin lists the symbols of every file that holds intermediate code, archive members included.
2. A small ELF object stands in for each, and a trial link chooses members, definitions and exports by
   the ordinary rules.
3. The plugin gets the files that the trial loaded, with the fate of each symbol, and generates objects.
4. The real link has those objects in place of the stand-ins. It keeps the members that the trial chose,
   and loads more if the code generator brought in new references, such as to `memcpy` or `__divti3`.

A new reference can lead back into intermediate code: to a member that was left out, or to a definition
that the optimizer was allowed to drop. Then that name is pinned, as if by -u, and 2 to 4 are repeated.
"""

import sys

from ligate.core.errors import Diagnostics, LinkError
from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf import symbols as sym
from ligate.elf.exports import decide_exports
from ligate.elf.files import INTERNAL_FILE, Files, list_files
from ligate.elf.inputs import Input
from ligate.elf.lto.claiming import claim_files
from ligate.elf.lto.generated import Generated
from ligate.elf.lto.plugin import Outcome
from ligate.elf.lto.resolutions import LDPR_PREVAILING_DEF, LDPR_PREVAILING_DEF_IRONLY, Resolutions
from ligate.elf.lto.stand_ins import references, stand_in
from ligate.elf.options.inputs import Request
from ligate.elf.program import Program
from ligate.elf.relocations import Relocations
from ligate.formats.elf import abi

LOCAL = sym.HIDDEN | sym.LOCALIZED

Place = tuple[Input, int]  # an input and a member, which identify a file in any table of files


def optimize(plain: Program, pool: Pool, clock: Stopwatch) -> Program:
    """`plain` is the program as it looks without a plugin."""
    optimizer = _Optimizer(plain, pool)
    clock.lap("read intermediate code")
    if not optimizer.claims:
        return plain
    while True:
        trial = optimizer.link_stand_ins()
        optimizer.generate(trial)
        clock.lap("generate code")
        program = Program(optimizer.real_files(trial), pool, clock)
        if not optimizer.pin_missing(program):
            optimizer.keep_local(program)
            optimizer.pass_on_messages()
            program.trial = trial
            return program


def _place(files: Files, file: int) -> Place:
    return files.source(file), files.member[file]


class _Optimizer:
    def __init__(self, plain: Program, pool: Pool) -> None:
        self.pool, self.inputs = pool, plain.files.inputs
        self.original_inputs = list(self.inputs.files)
        self.original = plain.files
        self.claims = claim_files(plain, pool)
        self.stand_ins: dict[Place, tuple[int, int]] = {}  # start and size
        for file, claim in self.claims.items():
            contents = stand_in(self.inputs, claim.symbols)
            self.stand_ins[_place(plain.files, file)] = self.inputs.space.add_bytes(contents), len(contents)
        self.pinned: set[bytes] = set()
        self.late_members: set[Place] = set()
        self.rounds: list[tuple[Resolutions, Outcome]] = []  # the latest, for each plugin

    def link_stand_ins(self) -> Program:
        """The trial link. Its files have the rows that they had in the plain one."""
        inputs, diagnostics = self.inputs, self.inputs.diagnostics
        inputs.files[:] = self.original_inputs
        if self.pinned:
            inputs.files.append(inputs.new_object("generated code", references(inputs, sorted(self.pinned))))
        files = list_files(inputs, self.pool)
        for file in self.claims:
            files.start[file], files.size[file] = self.stand_ins[_place(files, file)]
            files.is_lazy[file] &= _place(files, file) not in self.late_members
        files.open_all(self.pool)

        inputs.diagnostics = Diagnostics(diagnostics.program)  # the real link will say it all again
        inputs.diagnostics.warnings_are_errors = True
        try:
            trial = Program(files, self.pool, Stopwatch())
            decide_exports(trial, self.pool)
        finally:
            inputs.diagnostics = diagnostics
        if trial.duplicates:
            self._report_duplicates(trial)
        return trial

    def _report_duplicates(self, trial: Program) -> None:
        """The compiler would drop the definitions that lost, and the real link would see nothing wrong."""
        from ligate.elf.reporting import Reporter

        inputs = self.inputs
        relocations = Relocations(
            trial.sections, trial.symbols, inputs.target.architecture(), inputs.settings
        )
        Reporter(relocations).duplicates(trial.duplicates)
        inputs.diagnostics.stop_on_errors()

    def generate(self, trial: Program) -> None:
        self.rounds = []
        for plugin in dict.fromkeys(claim.plugin for claim in self.claims.values()):
            resolutions = Resolutions(trial, self.claims, plugin)
            if resolutions.claims:
                offered = dict(resolutions.by_file)
                if self.inputs.settings.relocatable:  # GCC keeps intermediate code only if there is no other
                    others = [
                        file for file in resolutions.native if INTERNAL_FILE < file < self.original.count
                    ]
                    offered |= dict.fromkeys(others, b"")
                self.rounds.append((resolutions, plugin.generate(self.original, offered)))

    def real_files(self, trial: Program) -> Files:
        """The files of the real link. Generated objects go where the first that they came from was."""
        inputs, tried = self.inputs, trial.files
        inputs.files[:] = self.original_inputs
        ranks = {_place(tried, file): tried.rank[file] for file in memoryview(tried.loaded)}
        for resolutions, outcome in self.rounds:
            first = next(iter(resolutions.claims))
            made = [self._generated(contents, resolutions) for contents in outcome.objects]
            position = inputs.files.index(tried.source(first))
            inputs.files[position:position] = made
            ranks |= {(each, -1): tried.rank[first] for each in made}
            inputs.paths.add_folders(outcome.folders)
            inputs.add_requests([Request(name, True, inputs.settings.state) for name in outcome.libraries])
        inputs.diagnostics.stop_on_errors()

        files = list_files(inputs, self.pool)
        files.is_second_round = True
        for file in range(files.count):
            place = _place(files, file)
            if place in self.stand_ins and place in ranks:  # compiled
                files.size[file], files.is_lazy[file] = 0, True
            elif place in self.stand_ins:
                files.start[file], files.size[file] = self.stand_ins[place]
            elif place in ranks:
                files.is_lazy[file], files.earlier_rank[file] = False, ranks[place]
        files.open_all(self.pool)
        return files

    def _generated(self, contents: bytes, resolutions: Resolutions) -> Input:
        made = Generated(
            self.inputs.space.add_bytes(contents), len(contents), self.original, resolutions.claims
        )
        if contents and not contents.startswith(abi.ELFMAG):
            raise LinkError(f"{made.describe()}: the plugin made something that is not an ELF object")
        return made

    def keep_local(self, program: Program) -> None:
        """Generated code no longer shows which archive it came from, or who called a name hidden."""
        symbols = program.symbols
        for resolutions, _ in self.rounds:
            for name, flags in resolutions.definitions(
                LDPR_PREVAILING_DEF, LDPR_PREVAILING_DEF_IRONLY
            ).items():
                if flags & LOCAL and (row := symbols.find(name)) >= 0 and symbols.section[row] >= 0:
                    symbols.flags[row] |= flags & LOCAL

    def pin_missing(self, program: Program) -> bool:
        """Pin the names that the real link needs from intermediate code and did not get. Are there any?"""
        files, symbols = program.files, program.symbols
        late = [file for file in memoryview(files.loaded) if _place(files, file) in self.stand_ins]
        self.late_members.update(_place(files, file) for file in late)
        missing = {symbols.names.text_of_id(program.selection.wanted_name[file]) for file in late}
        for resolutions, _ in self.rounds:
            for name, before in resolutions.definitions(LDPR_PREVAILING_DEF_IRONLY).items():
                if (row := symbols.find(name)) >= 0 and _is_missed(program, row, before):
                    missing.add(name)
        missing -= self.pinned
        self.pinned |= missing
        return bool(missing or late)

    def pass_on_messages(self) -> None:
        diagnostics = self.inputs.diagnostics
        for _, outcome in self.rounds:
            for note in outcome.notes:
                print(f"{diagnostics.program}: {note}", file=sys.stderr)
            for warning in outcome.warnings:
                diagnostics.warn(warning)


def _is_missed(program: Program, row: int, flags_in_trial: int) -> bool:
    """Whether something that the trial did not see mentions a definition that the optimizer dropped."""
    symbols = program.symbols
    flags = symbols.flags[row]
    if isinstance(program.files.source(symbols.file[row]), Generated):
        return symbols.section[row] == sym.UNDEFINED and bool(flags & sym.REQUIRED)
    return bool(flags & sym.USED or flags & ~flags_in_trial & sym.SEEN_BY_LIBRARY)
