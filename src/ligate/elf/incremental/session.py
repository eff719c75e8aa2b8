"""What the driver calls: a patch if one can be made, and otherwise a full link that prepares for the next."""

import os
import time

from ligate.core.errors import BadInput, LinkError
from ligate.core.incremental import Unpatchable
from ligate.core.incremental.cache import State
from ligate.core.incremental.patching import (
    CHEAP_TWIN,
    OldOutput,
    Touched,
    make_twin,
    remove_leftover,
    seal_output,
)
from ligate.core.incremental.sheets import Book
from ligate.core.output import OutputFile, is_stream
from ligate.core.threads import Pool
from ligate.core.timing import Stopwatch
from ligate.elf import symbols as sym
from ligate.elf.arch.base import Architecture
from ligate.elf.arrangement import Arrangement
from ligate.elf.files import Files
from ligate.elf.incremental.baseline import Baseline
from ligate.elf.incremental.changes import Changes
from ligate.elf.incremental.facts import Facts
from ligate.elf.incremental.recording import first_import_in_got
from ligate.elf.incremental.small_link import SmallLink
from ligate.elf.incremental.sources import Sources, options_digest, unsupported
from ligate.elf.inputs import Inputs
from ligate.elf.members import Members
from ligate.elf.program import Program
from ligate.elf.synthetic.tables import Tables
from ligate.formats.elf import abi
from ligate.formats.elf.writing import SectionHeader

ROUND_LIMIT = 24
UNKNOWN_DIGEST = 0
# A small link of more than this many bytes, and this share of the files, would gain nothing.
LARGE, LARGE_SHARE = 64 << 20, 3


def start_session(inputs: Inputs, pool: Pool, clock: Stopwatch) -> "Session | None":
    """None if this link can be neither a patch nor the ground for one."""
    settings = inputs.settings
    try:
        if reason := "the output is not a file" if is_stream(settings.output) else unsupported(inputs):
            raise Unpatchable(reason)
        return Session(inputs, pool, clock)
    except Unpatchable as refusal:
        _tell(inputs, f"full link ({refusal})")
        return None


def _tell(inputs: Inputs, outcome: str) -> None:
    if inputs.settings.verbose:
        print(f"incremental: {outcome}")


def _unused_archives(files: Files) -> dict[int, int]:
    """Their numbers of members, by input. They go unhashed: if one changes, its members count as new."""
    used = {files.input[file] for file in memoryview(files.loaded)}
    return {
        index: each.archive.count
        for index, each in enumerate(files.sources)
        if each.archive and index not in used
    }


class Session:
    def __init__(self, inputs: Inputs, pool: Pool, clock: Stopwatch) -> None:
        self.inputs, self.pool, self.clock, self.path = inputs, pool, clock, inputs.settings.output
        self.options = options_digest(inputs)
        self.state = State(self.path)
        remove_leftover(self.path, self.state)
        self._needs_twin = "CARGO" in os.environ  # which deletes a program before it is linked again
        inputs.settings.hash_style, inputs.settings.pack_relative_relocations = "sysv", False

    def close(self) -> None:
        self.state.close()

    def placeholders(self) -> list[SectionHeader]:
        """Sections that a later edit may need, although the program has none yet."""
        flags = {b".rodata": 0, b".gcc_except_table": 0, b".data": abi.SHF_WRITE, b".text": abi.SHF_EXECINSTR}
        return [SectionHeader(name, abi.SHT_PROGBITS, abi.SHF_ALLOC | own) for name, own in flags.items()]

    def patch(self, arch: Architecture) -> bool:
        began = time.time_ns() - int((time.perf_counter() - self.clock.started) * 1e9)
        self.sources = Sources(self.inputs, began)
        try:
            self._patch(arch)
        except Unpatchable as refusal:
            reason = str(refusal)
            self._needs_twin |= isinstance(refusal, Touched)
        except (LinkError, BadInput, IndexError, MemoryError):
            reason = "the changed files have errors"  # which the full link will explain
        except OSError as failure:
            reason = f"cannot patch: {failure.strerror}"
        else:
            _tell(self.inputs, "patched")
            return True
        _tell(self.inputs, f"full link ({reason})")
        self.clock.lap("try to patch")
        return False

    def _patch(self, arch: Architecture) -> None:
        fields, book = self.state.load(self.pool)
        facts = Facts(fields)
        self._needs_twin |= bool(facts.seal[-1])
        if facts.options != self.options:
            raise Unpatchable("the options have changed")
        if facts.obstacle:
            raise Unpatchable(facts.obstacle)
        output = OldOutput(self.path, self.state, facts.seal)
        changes = Changes(self.sources, facts, book, self.pool)
        self.clock.lap("patch: load the state")
        try:
            self._change(changes, output, book, arch)
            self._save(changes, book)
        except BaseException:
            if not changes.has_spoiled_state:  # if the full link fails too, the next can still be a patch
                self.state.note_changes(book)
                self.state.save(fields, book)
            raise
        finally:
            output.close()
        self.clock.lap("patch: write")

    def _change(self, changes: Changes, output: OldOutput, book: Book, arch: Architecture) -> None:
        changes.find()
        self.clock.lap("patch: find changes")
        # If nothing has changed, build tools still expect a newer file.
        link = None if changes.is_void() else self._small_link(changes, output, arch)
        edits, size = link.editor.edits() if link else ([], output.size)
        warnings = link.diagnostics.warnings if link else []
        if warnings and self.inputs.settings.fatal_warnings:
            raise Unpatchable("the changed files give warnings")
        self.inputs.space.mapped_files.check()
        changes.has_spoiled_state = True
        if link:
            link.record()

        def write() -> None:
            changes.facts.seal = output.patch(edits, size)

        self.pool.map(lambda is_first: write() if is_first else self.state.note_changes(book), [True, False])
        for warning in warnings:
            self.inputs.diagnostics.warn(warning)

    def _save(self, changes: Changes, book: Book) -> None:
        facts = changes.facts
        facts.inputs = list(zip(self.sources.identities, changes.files, strict=True))
        facts.loaded = changes.loaded
        try:
            if not self.sources.have_changed():
                self.state.save(facts.__dict__, book)
        except OSError:
            pass  # the next link is a full one

    def _small_link(self, changes: Changes, output: OldOutput, arch: Architecture) -> SmallLink:
        context = changes.context
        for _ in range(ROUND_LIMIT):
            link = SmallLink(changes, context, output, arch)
            size = sum([file.size for file in link.inputs.files])
            if size > LARGE and len(link.numbers) > len(changes.loaded) // LARGE_SHARE:
                raise Unpatchable("the change reaches too much of the program")
            lacking = link.run(self.clock)
            if not lacking:
                return link
            context = context.union(lacking)
        raise Unpatchable("the change reaches too much of the program")

    # The full link calls these, in this order.

    def note_program(self, program: Program) -> None:
        self.baseline = Baseline(program, self.pool)
        self.clock.lap("record symbols")

    def prepare_for_growth(self, arrangement: Arrangement) -> None:
        arrangement.leave_room = self.baseline.leave_room
        symbols = self.baseline.program.symbols
        if (row := first_import_in_got(symbols)) >= 0:  # a later call to a library needs a PLT to add to
            symbols.flags[row] |= sym.NEEDS_PLT

    def note_output(self, files: list[OutputFile]) -> None:
        descriptor = files[0].descriptor
        self._inode = os.fstat(descriptor).st_ino
        self.state.clear()
        is_wanted = self._needs_twin or files[0].size <= CHEAP_TWIN
        self._twin = make_twin(self.state, descriptor) if is_wanted else ()

    def record(self, arrangement: Arrangement, members: Members, tables: Tables) -> None:
        baseline, facts, sources = self.baseline, self.baseline.facts, self.sources

        def save_columns() -> None:
            baseline.record(arrangement, members, tables)
            self.state.write_columns(Book() if facts.obstacle else baseline.book)

        try:
            facts.options, facts.seal = self.options, seal_output(self.path, self._inode, self._twin)
            unused = _unused_archives(baseline.program.files)
            hashed = [index for index in range(len(sources.files)) if index not in unused]
            digests = dict(zip(hashed, sources.digests(hashed, self.pool, save_columns), strict=True))
            for index, identity in enumerate(sources.identities):
                own = [UNKNOWN_DIGEST] * unused[index] if index in unused else digests[index]
                numbers = list(range(len(facts.digests), len(facts.digests) + len(own)))
                facts.inputs.append((identity, numbers))
                facts.digests.update(zip(numbers, own, strict=True))
            if not sources.have_changed():
                self.state.save(facts.__dict__, baseline.book)
            self.state.trim()
        except (OSError, Unpatchable):
            pass  # the output is whole, and the next link is a full one
        self.clock.lap("save the state")
