"""Copy input sections to the output, and relocate each while it is still in the cache."""

import cython

from ligate.core.buffers import new_column, new_ints, require
from ligate.core.merging import Pieces
from ligate.core.native import (
    Column,
    Ints,
    MutableBytes,
    copy,
    fill,
    i64,
    inline,
    native,
    prefetch,
    prefetch_rows,
    prefetch_span,
    table,
    wrap,
)
from ligate.elf import actions as act
from ligate.elf import relocations as plans
from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.addresses import Addresses
from ligate.elf.arch import base as kinds
from ligate.elf.arch.base import Architecture, store_field
from ligate.elf.relocations import Relocations
from ligate.elf.rewriting import expanded, put_contents
from ligate.elf.sections import Sections
from ligate.elf.symbols import Symbols
from ligate.formats.elf.records import Records

LOOKAHEAD = 6
BATCH_LIMIT = 256


@table
class _Batch:
    """Relocations of one section that have the same type and refer to pieces of the same section.

    Most relocations of debug information are such, and their targets are quicker to look up together.
    """

    def __init__(self) -> None:
        self.relocation: Column = new_column(BATCH_LIMIT)
        self.target: Column = new_column(BATCH_LIMIT)
        self.spare: Ints = new_ints(BATCH_LIMIT)


@table
class Applier:
    def __init__(self, relocations: Relocations, addresses: Addresses, members: Ints) -> None:
        self._relocations: Relocations = relocations
        self._addresses: Addresses = addresses
        self._members: Ints = members
        self._sections: Sections = relocations.sections
        self._symbols: Symbols = relocations.symbols
        self._arch: Architecture = relocations.arch
        self._elf: Records = relocations.elf
        self._pieces: Pieces = addresses.pieces

    def write(self, out: MutableBytes, first: i64, last: i64, padding: i64) -> None:
        """Fill `out` with a run of members."""
        batch: _Batch = _Batch()
        with cython.nogil:
            origin = self._sections.offset[self._members[first]]
            end, file = 0, -1
            for member in range(first, min(first + LOOKAHEAD, last)):
                file = self._fetch(self._members[member], file)
            for member in range(first, last):
                if member + LOOKAHEAD < last:
                    file = self._fetch(self._members[member + LOOKAHEAD], file)
                section = self._members[member]
                at = self._sections.offset[section] - origin
                if at > end:
                    fill(out, end, at - end, padding)
                if self._sections.traits[section] & sec.COMPRESSED:
                    self._expand(out, at, section)
                else:
                    self._copy(out, at, section)
                if self._sections.relocation_count[section]:
                    self._relocate(out, at, section, batch)
                end = at + self._sections.size[section]
            fill(out, end, len(out) - end, padding)

    @inline
    def _fetch(self, section: i64, fetched: i64) -> i64:
        """Start to fetch what a section needs. Take and return the last file whose symbols were fetched."""
        prefetch_span(
            self._elf.data, self._sections.start[section], min(self._sections.size[section], sec.HEAD_START)
        )
        self._sections.fetch_relocations(section)
        file = self._sections.file[section]
        if file <= fetched or not self._sections.relocation_count[section]:
            return fetched
        self._symbols.fetch_for_relocating(file)
        prefetch_rows(
            self._symbols.address,
            self._symbols.files.first_symbol[file],
            self._symbols.files.first_symbol[file + 1],
        )
        return file

    @inline
    def _copy(self, out: MutableBytes, at: i64, section: i64) -> None:
        if self._sections.start[section] and not self._sections.merged[section]:
            copy(out, at, self._elf.data, self._sections.start[section], self._sections.size[section])
        else:
            fill(out, at, self._sections.size[section], 0)
            if self._sections.merged[section]:
                self._pieces.write(self._sections.merged[section] - 1, out, at)

    @native
    def _expand(self, out: MutableBytes, at: i64, section: i64) -> None:
        with cython.gil:
            put_contents(out, at, expanded(self._sections, section))

    @inline
    def _relocate(self, out: MutableBytes, at: i64, section: i64, batch: _Batch) -> None:
        context, file = self._relocations.context(section), self._sections.file[section]
        first, last = self._symbols.files.first_symbol[file], self._symbols.files.first_symbol[file + 1]
        size, address = self._sections.size[section], self._sections.address[section]
        relocation, end = self._sections.relocations[section], self._sections.relocations_end(section)
        tombstone = -1  # until it is needed
        batched = batch_info = 0
        while relocation < end:
            prefetch(self._elf.data, relocation + sec.HEAD_START)
            if 0 < batched < BATCH_LIMIT and self._elf.r_info(relocation) == batch_info:
                batch.relocation[batched] = relocation
                relocation, batched = relocation + self._elf.relocation_size, batched + 1
                continue
            symbol = self._sections.symbol_among(section, first, last, relocation)
            r_type = self._relocations.type(relocation)
            plan = self._relocations.plan(context, r_type, symbol)
            offset, addend = self._offset(section, size, relocation, plan), self._elf.r_addend(relocation)

            if plan & plans.TO_ADDRESS:
                value = self._symbols.address[symbol] + addend
            elif plan & plans.TO_PIECE:
                if batched:
                    self._apply_batch(out, at, section, batch, batched)
                batch.relocation[0], batch_info = relocation, self._elf.r_info(relocation)
                relocation, batched = relocation + self._elf.relocation_size, 1
                continue
            elif plan & plans.ACTION == act.VIA_PLT:
                value = self._addresses.plt_entry(self._symbols.target[symbol]) + addend
            elif plan & plans.ACTION == act.TOMBSTONE:  # debug information about code that is gone
                value = tombstone = self._sections.tombstone(section) if tombstone < 0 else tombstone
            else:
                relocation += self._apply_other(out, at + offset, section, relocation, plan)
                continue
            value = wrap(value - self._base(plan, address + offset))
            if not self._store_simply(out, at + offset, plan, r_type, value):
                self._store(out, at + offset, section, relocation, r_type, value)
            relocation += self._elf.relocation_size
        if batched:
            self._apply_batch(out, at, section, batch, batched)

    @native
    def _apply_batch(self, out: MutableBytes, at: i64, section: i64, batch: _Batch, count: i64) -> None:
        relocation = batch.relocation[0]
        symbol, r_type = self._sections.symbol_of(section, relocation), self._relocations.type(relocation)
        plan = self._relocations.plan(self._relocations.context(section), r_type, symbol)
        origin, size, address = (
            self._symbols.value[symbol],
            self._sections.size[section],
            self._sections.address[section],
        )
        for row in range(count):
            batch.target[row] = wrap(origin + self._elf.r_addend(batch.relocation[row]))
        self._pieces.turn_into_addresses(self._addresses.mergeable(symbol), batch.target, count, batch.spare)
        for row in range(count):
            offset = self._offset(section, size, batch.relocation[row], plan)
            value = wrap(batch.target[row] - self._base(plan, address + offset))
            if not self._store_simply(out, at + offset, plan, r_type, value):
                self._store(out, at + offset, section, batch.relocation[row], r_type, value)

    @inline
    def _offset(self, section: i64, size: i64, relocation: i64, plan: i64) -> i64:
        offset = self._elf.r_offset(relocation)
        if not 0 <= offset <= size - (plan >> plans.SIZE_SHIFT & plans.SIZE):
            require(False, self._sections.header[section], b"damaged: a relocation lies outside its section")
        return offset

    @native
    def _apply_other(self, out: MutableBytes, at: i64, section: i64, relocation: i64, plan: i64) -> i64:
        """Carry out one of the rarer actions. Return the distance to the next relocation."""
        symbol, r_type = self._sections.symbol_of(section, relocation), self._relocations.type(relocation)
        action = self._relocations.action(
            section, self._relocations.context(section), relocation, r_type, symbol
        )
        place, addend = (
            self._sections.address[section] + self._elf.r_offset(relocation),
            self._elf.r_addend(relocation),
        )
        if action <= act.LAST_ADDRESS_ACTION:
            value = self._addresses.referent(symbol, addend)
        else:
            value = self._other_target(action, self._symbols.target[symbol], addend)
        if action < act.NOTHING:  # under BIND, the field holds the bare addend
            value = wrap(value - (0 if action == act.BIND else self._base(plan, place)))
            if not self._store_simply(out, at, plan, r_type, value):
                self._store(out, at, section, relocation, r_type, value)
        elif action >= act.FIRST_REPORT:
            self._relocations.report(section, relocation, action, 0)
        elif action != act.NOTHING and not self._arch.rewrite(out, at, r_type, action, value, place):
            self._report(section, relocation, act.REPORT_OVERFLOW, value - place)
        return self._relocations.step(action, r_type)

    @inline
    def _base(self, plan: i64, place: i64) -> i64:
        base = plan >> plans.BASE_SHIFT & plans.BASE
        if base < kinds.GOT:
            return place & -(base == kinds.PLACE)
        if base == kinds.GOT:
            return self._addresses.got_base
        return (place if base == kinds.PAGE else self._addresses.got_base) & kinds.PAGE_MASK

    @inline
    def _fits(self, r_type: i64, value: i64) -> bool:
        return self._arch.lowest[r_type] <= value <= self._arch.highest[r_type]

    @inline
    def _store_simply(self, out: MutableBytes, at: i64, plan: i64, r_type: i64, value: i64) -> bool:
        """Fill a field of whole bytes with a value that fits. Tell whether it was such a case.

        Each caller falls back on `_store` itself: from here, that call would copy `out` for every relocation.
        """
        if plan & plans.IS_ENCODED or not self._fits(r_type, value):
            return False
        store_field(out, at, plan >> plans.SIZE_SHIFT & plans.SIZE, value)
        return True

    @native
    def _store(
        self, out: MutableBytes, at: i64, section: i64, relocation: i64, r_type: i64, value: i64
    ) -> None:
        problem = 0
        if self._arch.is_encoded[r_type]:
            problem = self._arch.encode(out, at, r_type, value, self._elf.r_addend(relocation))
        else:
            self._arch.store_addend(out, at, r_type, value)
        if problem or not self._fits(r_type, value):
            self._report(
                section, relocation, problem if self._fits(r_type, value) else act.REPORT_OVERFLOW, value
            )

    @native
    def _report(self, section: i64, relocation: i64, problem: i64, value: i64) -> None:
        """Code tests for an absent symbol before it uses any distance to it."""
        is_absent = self._symbols.category[self._sections.symbol_of(section, relocation)] == act.ABSENT
        if not (is_absent and self._arch.absent_is_always_in_range):
            self._relocations.report(section, relocation, problem, value)

    @inline
    def _other_target(self, action: i64, target: i64, addend: i64) -> i64:
        """The target plus the addend, for an action whose target is not the symbol's address."""
        if action == act.VIA_PLT:
            return self._addresses.plt_entry(target) + addend
        if action == act.VIA_GOT:
            return self._addresses.got_entry(target, sym.NEEDS_GOT) + addend
        if action == act.RELAX_GOT:
            return self._symbols.address[target] + addend
        if action == act.REBASE_BLANK:
            return 0
        if action == act.GOT_ADDRESS:
            return self._addresses.got_base + addend
        if action == act.SYMBOL_SIZE:
            return self._symbols.size(target) + addend
        return self._thread_local_target(action, target, addend)

    @inline
    def _thread_local_target(self, action: i64, target: i64, addend: i64) -> i64:
        if action in (act.FROM_THREAD_POINTER, act.RELAX_TO_LOCAL_EXEC):
            return self._symbols.address[target] - self._addresses.thread_pointer + addend
        if action == act.FROM_TLS_BLOCK:
            return self._symbols.address[target] - self._addresses.tls_start + addend
        if action in (act.VIA_TP_SLOT, act.RELAX_TO_INITIAL_EXEC):
            return self._addresses.got_entry(target, sym.NEEDS_TP_SLOT) + addend
        if action == act.VIA_TLS_PAIR:
            return self._addresses.got_entry(target, sym.NEEDS_TLS_PAIR) + addend
        if action == act.VIA_DESCRIPTOR:
            return self._addresses.got_entry(target, sym.NEEDS_DESCRIPTOR) + addend
        if action == act.VIA_MODULE_PAIR:
            return self._addresses.module_pair + addend
        if action == act.RELAX_MODULE:
            return self._addresses.tls_start - self._addresses.thread_pointer
        return addend
