"""Decide which of a script's rules takes each input section."""

import os

from ligate.core.buffers import ints_of
from ligate.core.columns import rows_with
from ligate.core.globs import all_matches, has_wildcards
from ligate.core.threads import Pool
from ligate.elf import sections as sec
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.kinds import Kind
from ligate.elf.ordering import BY_FILE, UNSORTED, file_names
from ligate.elf.outputs import ARRAYS
from ligate.elf.program import Program
from ligate.elf.script import matching
from ligate.elf.script.matching import ORPHAN, Matcher, Pattern
from ligate.elf.script.syntax import DISCARD, Commands, Description, InputRule
from ligate.elf.sections import Sections
from ligate.formats.elf import abi

NEVER_MATCHED = (b".symtab", b".symtab_shndx", b".strtab")
INDISPENSABLE = (b".got", b".got.plt", b".plt", b".plt.sec")  # code refers to their entries


class Slot:
    def __init__(self, number: int, description: Description, order: tuple[str, ...], is_kept: bool) -> None:
        self.number, self.description, self.order = number, description, order
        self.effects = matching.KEEPS if is_kept else 0
        self.effects |= matching.DISCARDS if description.name == DISCARD else 0
        self.effects |= 0 if description.name in ARRAYS else matching.KEEPS_DIRECTION


class _FileSets:
    """The files that the rules choose. All their globs are matched in one pass over the files' names."""

    def __init__(self, sections: Sections, rules: list[InputRule]) -> None:
        self._sets: dict[tuple[bytes, ...], frozenset[int] | None] = {(b"*",): None}
        lists = [each.excluded_files for rule in rules for each in (rule.file, *rule.patterns)]
        patterns = {rule.file.name for rule in rules}.union(*lists)
        if patterns <= {b"*"} and not any(lists):
            return
        parts = [[each, *each.partition(b":")[::2]] for each in patterns]
        parts += [[b"*/" + each] for each in patterns if not has_wildcards(each)]
        globs = list({b"*"}.union(*parts))
        files = list(sections.files.loaded)
        names = [(b"", b"") if file == INTERNAL_FILE else file_names(sections, file) for file in files]
        self._by_archive, self._by_name = (
            {
                glob: {files[place] for place in found}
                for glob, found in zip(globs, all_matches(globs, list(column)), strict=True)
            }
            for column in zip(*names, strict=True)
        )
        self._members = {file for file, (archive, _) in zip(files, names, strict=True) if archive}

    def chosen(self, pattern: bytes, excluded: list[bytes]) -> frozenset[int] | None:
        """None stands for all."""
        key = pattern, *excluded
        if key not in self._sets:
            others = [self._matching(each, True) for each in excluded]
            self._sets[key] = frozenset(self._matching(pattern, False).difference(*others))
        return self._sets[key]

    def _matching(self, pattern: bytes, is_exclusion: bool) -> set[int]:
        archive, colon, member = pattern.partition(b":")
        if colon:  # with no archive, it means a file that is in none
            found = self._by_archive[archive] & self._by_name[member or b"*"]
            return found & self._members if archive else found
        found = self._by_name[pattern]
        if is_exclusion or not has_wildcards(pattern):
            found = found | self._by_archive[pattern]
        if not found and not is_exclusion and not has_wildcards(pattern):
            found = self._by_name[b"*/" + pattern] | self._by_archive[b"*/" + pattern]
        return found


class Rules:
    def __init__(self, program: Program, commands: Commands, kinds: list[Kind], pool: Pool) -> None:
        self.program, self.sections, self.kinds, self.pool = program, program.sections, kinds, pool
        self.settings = program.files.inputs.settings
        self.replaces_layout = commands.replaces_layout
        self.slots: list[Slot] = []
        self.slots_of: dict[InputRule, list[Slot]] = {}
        self.wrongly_discarded: list[Kind] = []
        self._patterns = [
            Pattern(os.fsencode(name), matching.BY_NAME, None, 0, 0)
            for name in self.settings.unique_sections
            if name
        ]
        self.descriptions = commands.descriptions()
        homes = {
            rule: each for each in self.descriptions for rule in each.body if isinstance(rule, InputRule)
        }
        self._file_sets = _FileSets(self.sections, list(homes))
        for rule, description in homes.items():
            self._add_rule(rule, description)
        self.slot_of_section = self._match()

    def _add_rule(self, rule: InputRule, description: Description) -> None:
        """Neighbouring patterns that sort alike share a slot, where their sections mingle."""
        slots = self.slots_of[rule] = []
        by_file = (BY_FILE,) if set(rule.file.order) - {UNSORTED} else ()
        without_flags = rule.without_flags
        if self.settings.relocatable and self.settings.keeps_groups and description.name != DISCARD:
            without_flags |= abi.SHF_GROUP  # a later link must be able to drop it alone
        for pattern in rule.patterns:
            order = by_file + pattern.order
            if not slots or slots[-1].order != order:
                slots.append(Slot(len(self.slots), description, order, rule.is_kept))
                self.slots.append(slots[-1])
            files = self._file_sets.chosen(rule.file.name, rule.file.excluded_files + pattern.excluded_files)
            slot = slots[-1].number
            self._patterns.append(Pattern(pattern.name, slot, files, rule.with_flags, without_flags))

    def _match(self) -> memoryview:
        """Match, and again whenever that breaks a promise of ONLY_IF_RO or ONLY_IF_RW."""
        while True:
            descriptions = set(self.descriptions)
            present = {slot.number for slot in self.slots if slot.description in descriptions}
            patterns = [each for each in self._patterns if each.slot < 0 or each.slot in present]
            matcher = Matcher(self.sections, patterns, self.pool)
            slots = memoryview(matcher.slots)
            self._match_synthetic(matcher, slots)
            is_writable = self._writability(slots)
            broken = [each for each in is_writable if is_writable[each] != (each.constraint == "ONLY_IF_RW")]
            if not broken:
                break
            self.descriptions.remove(min(broken, key=self.descriptions.index))
        self.descriptions = [
            each for each in self.descriptions if each.constraint != "ONLY_IF_RW" or each in is_writable
        ]
        return slots

    def _writability(self, slots: memoryview) -> dict[Description, bool]:
        """For each output section with a constraint and members, whether any member is writable."""
        found: dict[Description, bool] = {}
        if any(each.constraint for each in self.descriptions):
            for slot, kind in matching.kinds_in_slots(self.sections, slots, len(self.kinds), False):
                if slot >= 0 and (description := self.slots[slot].description).constraint:
                    is_writable = bool(self.kinds[kind].flags & abi.SHF_WRITE)
                    found[description] = found.get(description) or is_writable
        return found

    def _match_synthetic(self, matcher: Matcher, slots: memoryview) -> None:
        """Scripts know some of the linker's own sections by the names that GNU ld gives them."""
        aliases = {b".bss.rel.ro": b".data.rel.ro"}
        if not self.program.is_dynamic:
            aliases |= {b".rela.plt": b".rela.iplt", b".rel.plt": b".rel.iplt"}
        self.wrongly_discarded = []
        for kind in self.kinds:
            if kind.is_internal:
                alias = aliases.get(kind.stem)
                slot = matcher.slot_under_name(kind.first, alias) if alias else ORPHAN
                slot = slot if slot >= 0 else slots[kind.first]
                if kind.stem in INDISPENSABLE and slot >= 0 and self.slots[slot].effects & matching.DISCARDS:
                    self.wrongly_discarded.append(kind)
                    slot = ORPHAN
                slots[kind.first] = ORPHAN if kind.stem in NEVER_MATCHED or slot < 0 else slot

    def keep_and_discard(self) -> None:
        on_orphans = matching.KEEPS_DIRECTION if self.replaces_layout else 0
        if self.replaces_layout and self.settings.orphan_handling == "discard":
            on_orphans |= matching.DISCARDS
        effects = ints_of([slot.effects for slot in self.slots])
        matching.apply_effects(self.sections, self.slot_of_section, effects, on_orphans)
        # The records of .eh_frame refer back to each other, so its parts stay together and in order.
        if frames := rows_with(self.sections.traits, sec.FRAMES, self.pool).tolist():
            slot = max(self.slot_of_section[frames[0]], ORPHAN)
            for section in [*frames, *(kind.first for kind in self.kinds if kind.stem == b".eh_frame")]:
                self.slot_of_section[section] = slot
            if slot >= 0:
                self.slots[slot].order = (UNSORTED,)
