"""Compare the inputs with the last link's: which files come, which go, and which names that affects."""

import os

from ligate.core.incremental import Unpatchable
from ligate.core.incremental.sheets import Book
from ligate.core.incremental.stamps import NEW, match_files
from ligate.core.threads import Pool
from ligate.elf.files import BITCODE, INTERNAL_FILE, read_files
from ligate.elf.incremental import roster as ros
from ligate.elf.incremental.census import Census, says_the_same, select
from ligate.elf.incremental.facts import Facts, Region
from ligate.elf.incremental.interfaces import Details, check_copies, interface_of
from ligate.elf.incremental.ledger import Ledger
from ligate.elf.incremental.roster import Enrolment, Roster
from ligate.elf.incremental.sources import Sources, narrowed
from ligate.elf.inputs import Input
from ligate.elf.libraries import Library
from ligate.elf.naming import read_symbols, slim_objects
from ligate.elf.symbols import Symbols


class Changes:
    def __init__(self, sources: Sources, facts: Facts, book: Book, pool: Pool) -> None:
        self.sources, self.facts, self.pool = sources, facts, pool
        self.roster, self.ledger = Roster(book, 0, 0, 0), Ledger(book, 0, 0, 0, 0)
        self._details = Details(book, 0)
        self.has_spoiled_state = False  # whether the state has ceased to describe the last output
        self._pairs: list[tuple[int, int]] = []  # a library's old rows, and the library
        self._differing: list[int] = []  # names
        self._redefined: list[int] = []

    def find(self) -> None:
        before = [file for _, files in self.facts.inputs for file in files]
        self._match()
        self.order = [file for files in self.files for file in files]
        self.libraries = [file for file in self.order if file in self.facts.libraries]
        if self.libraries != [file for file in before if file in self.facts.libraries]:
            raise Unpatchable("the shared libraries are not the same")
        self.loaded = self._select(before)
        was_loaded, is_loaded = set(self.facts.loaded), set(self.loaded)
        self.fresh = [file for file in self.loaded if file not in was_loaded]
        self.gone = [file for file in self.facts.loaded if file not in is_loaded]
        self.refuse_rigid(self.fresh + self.gone)
        stayers = [file for file in self.facts.loaded if file in is_loaded]
        self._take_census(stayers != [file for file in self.loaded if file in was_loaded])

    def _match(self) -> None:
        sources, digests = self.sources, {}

        def read(index: int) -> list[int]:
            digests[index] = sources.digests([index], self.pool)[0]
            return digests[index]

        known = {identity for identity, _ in self.facts.inputs}
        self.files = match_files(self.facts.inputs, sources.identities, self.facts.digests, read)
        if self.files[0] != [INTERNAL_FILE]:
            raise Unpatchable("the options have changed")
        # A library's digest says only which of the old ones it stands for.
        libraries = [
            (index, 0)
            for index in digests
            if (sources.identities[index] is None or sources.identities[index] not in known)
            and sources.inputs.is_shared_object(sources.files[index])
        ]
        if any(self.files[index] == [NEW] for index, _ in libraries):
            raise Unpatchable("the shared libraries are not the same")
        added = [
            (index, member)
            for index in digests
            for member, file in enumerate(self.files[index])
            if file == NEW
        ]
        libraries = [(index, 0) for index, _ in libraries if self.files[index][0] in self.facts.libraries]
        if added or libraries:
            self._enrol(added, libraries, digests)

    def _enrol(
        self, added: list[tuple[int, int]], libraries: list[tuple[int, int]], digests: dict[int, list[int]]
    ) -> None:
        sources = self.sources
        inputs = [sources.alone(index, member, sources.files[index].is_lazy) for index, member in added]
        inputs += [sources.alone(*place) for place in libraries]
        files = read_files(narrowed(sources.inputs, inputs), self.pool)
        symbols = read_symbols(files, self.pool)
        if files.with_code(BITCODE) or slim_objects(symbols):
            raise Unpatchable("an input holds intermediate code")
        enrolment = Enrolment(symbols, self.pool)
        enrolment.enter(self.roster, self.pool)
        for number, (index, member) in enumerate(added, enrolment.first_file):
            self.files[index][member], self.facts.digests[number] = number, digests[index][member]
            if self.roster.traits[number] & (ros.RIGID | ros.LIBRARY):
                raise _rigid(inputs[number - enrolment.first_file])
        for file, (index, _) in enumerate(libraries, len(added)):
            self._replace_library(self.files[index][0], enrolment.first_file + file, symbols, file)

    def _replace_library(self, old: int, new: int, symbols: Symbols, file: int) -> None:
        """The library keeps its number, and gets the new rows."""
        roster, library = self.roster, Library(symbols.files, file)
        if interface_of(library) != self.facts.libraries[old]:
            raise Unpatchable(f"{symbols.files.describe(file)} has another soname, dependencies or versions")
        self._details.describe(roster, new, symbols, library)
        constants = next(Region(each) for each in self.facts.regions if each["name"] == b".data.rel.ro")
        check_copies(
            roster, old, new, symbols, file, range(constants.address, constants.address + constants.size)
        )
        differing, redefined = self._details.compare(roster, old, new)
        self._differing += differing
        self._redefined += redefined
        self.has_spoiled_state = True
        for column in (roster.first_row, roster.last_row, roster.first_detail):
            column[old], column[new] = column[new], column[old]
        roster.traits[new] = roster.traits[old]
        self._pairs.append((new, old))

    def _select(self, before: list[int]) -> list[int]:
        """Archive selection is not repeated if each file says what the one in its place said."""
        if len(before) == len(self.order):
            successors = {old: new for old, new in zip(before, self.order, strict=True) if old != new}
            if says_the_same(self.roster, [*successors.items(), *self._pairs], self.libraries):
                return [successors.get(file, file) for file in self.facts.loaded]
        return select(self.roster, self.order)

    def _take_census(self, is_reordered: bool) -> None:
        roster, settings = self.roster, self.sources.inputs.settings
        self.census = census = Census(roster, self.fresh, self.gone)
        census.add_names(self._differing)
        census.take(self.loaded, self.libraries, is_reordered)
        context, orphans = census.conclude()
        census.check_redefined(self._redefined)
        self.context = context.union(roster.mentioners(orphans, self.loaded)).difference(self.fresh)
        # A shared object that happens to define `_start` can be run.
        for name in (settings.init, settings.fini, *([] if settings.entry_name else ["_start"])):
            if census.has_new_winner(roster.names.find_text(os.fsencode(name))):
                raise Unpatchable(f"{name} has changed")
        if not settings.allow_undefined_version:
            self._check_versioned_names()
        for library in self.libraries:
            is_on_sufferance = ~roster.traits[library] & (ros.OPTIONAL | ros.NEEDED) == 0
            if is_on_sufferance and (self.gone or self._differing) and not census.is_required(library):
                raise Unpatchable(f"the program may no longer need {self.input_of(library).describe()}")

    def _check_versioned_names(self) -> None:
        """What a version script names must stay defined in an object, even if it is hidden."""
        patterns = [each for node in self.sources.inputs.version_nodes for each in node.globals]
        for text in [glob for each in patterns if each.is_exact and not each.is_cxx for glob in each.globs]:
            if self.census.has_left_the_objects(self.roster.names.find_text(text)):
                raise Unpatchable("a symbol that the version script names is gone")

    def is_void(self) -> bool:
        return not (self.fresh or self.gone or self._differing) and self.loaded == self.facts.loaded

    def refuse_rigid(self, files: list[int]) -> None:
        traits = self.roster.traits
        for file in files:
            if traits[file] & (ros.RIGID | ros.LIBRARY) and file != INTERNAL_FILE:
                raise _rigid(self.input_of(file) if file in self.order else None)

    def input_of(self, file: int) -> Input:
        return self.inputs_of([file])[0]

    def inputs_of(self, files: list[int]) -> list[Input]:
        wanted = set(files)
        places = {
            file: (index, own.index(file))
            for index, own in enumerate(self.files)
            if not wanted.isdisjoint(own)
            for file in wanted.intersection(own)
        }
        return [self.sources.alone(*places[file]) for file in files]


def _rigid(file: Input | None) -> Unpatchable:
    return Unpatchable(f"{file.describe() if file else 'a file'} has common, versioned or indirect symbols")
