"""Copy the symbols and atoms of a Mach-O link into the draft of a record."""

import cython

from ligate.core.buffers import new_bytes, new_column, new_ints
from ligate.core.names import ROW_LIMIT
from ligate.core.native import Column, Ints, MutableBytes, i64, inline, store_max, table
from ligate.core.threads import Pool
from ligate.explain.record import codes
from ligate.explain.record.columns import Draft
from ligate.formats.macho.records import n_value
from ligate.macho import atoms as atom_is
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.atoms import Atoms
from ligate.macho.files import LIBRARY, Files
from ligate.macho.members import Members
from ligate.macho.naming import symbol_flags
from ligate.macho.program import Program
from ligate.macho.resolution import QUALITY_SHIFT, Resolver
from ligate.macho.symbols import Symbols

INTERNAL_FILE = 0
ROWS_PER_TASK = 1 << 15


@table
class Copier:
    def __init__(self, program: Program, draft: Draft) -> None:
        settings, count = program.settings, program.atoms.count
        self._symbols: Symbols = program.symbols
        self._atoms: Atoms = program.atoms
        self._files: Files = program.files
        self._resolver: Resolver = program.resolver
        self._draft: Draft = draft
        self._first_offer: Column = new_column(program.symbols.count)  # by name id: ROW_LIMIT - a row
        self._exports_nothing: bool = settings.exports_nothing
        self._has_list: bool = settings.exported is not None
        self._dead_strips: bool = settings.dead_strips
        self.file: Ints = new_ints(count)  # these five are by atom
        self.kind: Ints = new_ints(count)
        self.alignment: MutableBytes = new_bytes(count)
        self.output: Ints = new_ints(count)
        self.member: Ints = new_ints(count)

    def copy_symbols(self, pool: Pool) -> None:
        """With them come the mentions and the atoms. For use before functions are deduplicated."""
        files = self._files.first_symbol
        pool.over_groups(self._offer, files, ROWS_PER_TASK)
        pool.over_groups(self._count, files, ROWS_PER_TASK)
        self._draft.allot()
        pool.over_groups(self._add_symbols, files, ROWS_PER_TASK)
        pool.over_groups(self._add_mentions, files, ROWS_PER_TASK)
        pool.over_rows(self._add_nodes, self._atoms.count, ROWS_PER_TASK)

    @inline
    def _is_mention(self, file: i64, row: i64) -> bool:
        flags = self._symbols.flags[row]
        return flags & sym.GLOBAL != 0 and (self._files.is_loaded[file] != 0 or not flags & sym.UNDEFINED)

    @inline
    def _representative(self, row: i64) -> i64:
        """The row that stands for a global name: its winner, or else its first mention."""
        name = self._symbols.names.id[row]
        winner = self._symbols.winner_of(name)
        return winner if winner >= 0 else ROW_LIMIT - self._first_offer[name]

    def _offer(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                end = 0 if self._files.is_loaded[file] else self._files.first_symbol[file + 1]
                for row in range(self._files.first_global[file], end):
                    if self._is_mention(file, row):
                        store_max(self._first_offer, self._symbols.names.id[row], ROW_LIMIT - row)

    def _count(self, first: i64, last: i64) -> None:
        """Until symbols have their numbers, `number` marks the rows that will get one."""
        with cython.nogil:
            for file in range(first, last):
                is_loaded, symbols, mentions = self._files.is_loaded_object(file), 0, 0
                for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
                    flags = self._symbols.flags[row]
                    if self._is_mention(file, row):
                        mentions += 1
                        self._draft.number[row] = self._representative(row) == row
                    elif is_loaded:
                        self._draft.number[row] = flags & (sym.DEFINED | sym.TEMPORARY) == sym.DEFINED
                    symbols += self._draft.number[row]
                self._draft.symbol_count[file], self._draft.mention_count[file] = symbols, mentions

    def _add_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                symbol = self._draft.first_symbol[file]
                for row in range(self._files.first_symbol[file], self._files.first_symbol[file + 1]):
                    if self._draft.number[row]:
                        self._symbols.locate_name(row)
                        start, length = self._symbols.names.start[row], self._symbols.names.length[row]
                        self._draft.name_symbol(symbol, row, start, length)
                        self._describe_symbol(file, row, symbol)
                        symbol += 1

    @inline
    def _describe_symbol(self, file: i64, row: i64, symbol: i64) -> None:
        flags, atom = self._symbols.flags[row], self._atom_of(file, row)
        binding = self._mention_kind(file, row) if flags & sym.GLOBAL else codes.LOCAL
        is_provided = flags & sym.BOUNDARY != 0
        self._draft.symbol_file[symbol] = INTERNAL_FILE if is_provided else file
        self._draft.symbol_binding[symbol] = codes.PROVIDED if is_provided else binding
        self._draft.symbol_node[symbol] = self._atoms.final(atom) if atom >= 0 else -1
        self._draft.symbol_size[symbol] = self._size(row, atom)
        self._draft.symbol_export[symbol] = self._export(flags) if binding != codes.OFFERED else 0

    @inline
    def _atom_of(self, file: i64, row: i64) -> i64:
        is_placed = self._symbols.flags[row] & sym.DEFINED != 0 and self._files.is_loaded[file] != 0
        return self._symbols.atom[row] if is_placed else -1

    @inline
    def _size(self, row: i64, atom: i64) -> i64:
        """A symbol has no size of its own: it reaches to the end of its atom."""
        return self._atoms.size[atom] - self._symbols.value[row] if atom >= 0 else 0

    @inline
    def _mention_kind(self, file: i64, row: i64) -> i64:
        """What the file says, which the link may since have changed in its own table."""
        if self._files.kind[file] == LIBRARY:
            return codes.WEAK_SHARED if self._symbols.flags[row] & sym.WEAK else codes.SHARED
        if not self._files.is_loaded[file]:
            return codes.OFFERED
        flags = symbol_flags(self._files, file, self._symbols.entry(row))
        if flags & sym.UNDEFINED:
            return codes.WEAK_REFERENCE if flags & sym.WEAK_IMPORT else codes.REFERENCE
        if file == INTERNAL_FILE:
            return codes.PROVIDED
        return codes.COMMON if flags & sym.COMMON else codes.WEAK if flags & sym.WEAK else codes.STRONG

    @inline
    def _export(self, flags: i64) -> i64:
        if not flags & sym.GLOBAL:
            return codes.IS_LOCAL
        if flags & sym.EXPORTED:
            return codes.BY_LIST if self._has_list or flags & sym.IMPORTED != 0 else codes.BY_DEFAULT
        if flags & (sym.UNDEFINED | sym.IMPORTED):
            return codes.NOT_DEFINED
        if flags & (sym.HIDDEN | sym.TEMPORARY):
            return codes.IS_HIDDEN
        if self._exports_nothing or self._has_list:
            return codes.NO_EXPORTS if self._exports_nothing else codes.NOT_LISTED
        return codes.AUTO_HIDDEN if flags & sym.CAN_HIDE else codes.UNLISTED

    def _add_mentions(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for file in range(first, last):
                mention = self._draft.first_mention[file]
                for row in range(self._files.first_global[file], self._files.first_symbol[file + 1]):
                    if self._is_mention(file, row):
                        symbol = self._draft.number[row] or self._draft.number[self._representative(row)]
                        self._draft.number[row], self._draft.mention_symbol[mention] = symbol, symbol - 1
                        self._describe_mention(file, row, mention)
                        mention += 1

    @inline
    def _describe_mention(self, file: i64, row: i64, mention: i64) -> None:
        kind = self._draft.mention_kind[mention] = self._mention_kind(file, row)
        if kind == codes.COMMON:
            self._draft.mention_size[mention] = n_value(self._files.data, self._symbols.entry(row))
        else:
            self._draft.mention_size[mention] = self._size(row, self._atom_of(file, row))
        if kind == codes.WEAK:
            quality = self._resolver.strength(file, row) >> QUALITY_SHIFT
            self._draft.mention_grade[mention] = (quality >> 8 & 3) << codes.GRADE_BITS | quality >> 1 & 31

    def _add_nodes(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for atom in range(first, last):
                section, flags = self._atoms.section[atom], self._atoms.flags[atom]
                row = self._atoms.symbol[atom]
                self.file[atom], self.kind[atom] = self._atoms.file(atom), self._atoms.sections.kind[section]
                self.alignment[atom], self.output[atom] = flags >> atom_is.ALIGNMENT_SHIFT, -1
                self._draft.node_symbol[atom] = self._draft.number[row] - 1 if row >= 0 else -1
                self._draft.node_flags[atom] = (
                    codes.SUPPORTS if self._atoms.role(atom) & kinds.SUPPORTS else 0
                )
                if self._atoms.leader[atom] == atom:
                    self._draft.node_fate[atom], self._draft.node_leader[atom] = codes.KEPT, -1
                else:
                    self._draft.node_fate[atom] = (
                        codes.OVERRIDDEN if flags & atom_is.OVERRIDDEN else codes.MERGED
                    )
                    self._draft.node_leader[atom] = self._atoms.final(atom)

    def settle_nodes(self, first: i64, last: i64) -> None:
        """Note what has been stripped and deduplicated."""
        with cython.nogil:
            for atom in range(first, last):
                if self._atoms.flags[atom] & atom_is.FOLDED:
                    self._draft.node_fate[atom] = codes.FOLDED
                    self._draft.node_leader[atom] = self._atoms.final(atom)
                elif self._atoms.leader[atom] == atom and not self._atoms.is_live[atom]:
                    fate = self._draft.node_fate[atom]
                    is_stripped = self._dead_strips and fate in (codes.KEPT, codes.COLLECTED)
                    self._draft.node_fate[atom] = codes.COLLECTED if is_stripped else codes.DISCARDED

    def locate_members(self, members: Members, first: i64, last: i64, output: i64) -> None:
        with cython.nogil:
            for member in range(first, last):
                self.output[members.atom[member]], self.member[members.atom[member]] = output, member

    def locate_symbols(self, first: i64, last: i64) -> None:
        with cython.nogil:
            for symbol in range(first, last):
                row = self._draft.origin[symbol]
                is_loaded = self._files.is_loaded_object(self._symbols.file[row])
                self._draft.symbol_address[symbol] = self._symbols.address[row] if is_loaded else 0
