"""The sections that the linker makes: their sizes, and how each is written."""

from ligate.core.parts import Ready
from ligate.core.threads import Pool
from ligate.formats.macho import abi
from ligate.macho import kinds
from ligate.macho import symbols as sym
from ligate.macho.checks import check_personalities
from ligate.macho.internal import BINDER, LOADER_CACHE_SYMBOL
from ligate.macho.layout import Layout
from ligate.macho.outputs import DATA, FRAMES_FLAGS, INSTRUCTIONS, TEXT, Outputs, OutputSection
from ligate.macho.program import Program
from ligate.macho.slots import Slots
from ligate.macho.unwind.tables import UnwindTables


class Generated:
    def __init__(self, program: Program, outputs: Outputs) -> None:
        self.program = program
        self.slots = slots = Slots(program.symbols, program.settings.uses_chains)
        self.lazy_offsets = memoryview(b"").cast("i")  # of each lazy symbol's opcodes, once they are encoded
        self.stubs = outputs.generate(
            TEXT,
            b"__stubs",
            abi.S_SYMBOL_STUBS | INSTRUCTIONS,
            1 + program.settings.is_arm64,
            self._write_stubs,
        )
        self.stubs.reserved2 = slots.stub_size
        self.helper = outputs.generate(TEXT, b"__stub_helper", INSTRUCTIONS, 2, self._write_helper)
        self.got = outputs.generate(DATA, b"__got", abi.S_NON_LAZY_SYMBOL_POINTERS, 3, self._write_got)
        self.lazy_pointers = outputs.generate(
            DATA, b"__la_symbol_ptr", abi.S_LAZY_SYMBOL_POINTERS, 3, self._write_lazy_pointers
        )
        self.thread_pointers = outputs.generate(
            DATA, b"__thread_ptrs", abi.S_THREAD_LOCAL_VARIABLE_POINTERS, 3, self._write_thread_pointers
        )
        self.unwind_info = outputs.generate(TEXT, b"__unwind_info", 0, 2, self._write_unwind_info)
        self.frames = outputs.generate(TEXT, b"__eh_frame", FRAMES_FLAGS, 3, self._write_frames)
        for segment_name, name, _ in program.settings.created_sections:
            outputs.get(segment_name, name).is_wanted = True
        if rows := list(program.sections.with_role(kinds.IMAGE_INFO)):
            from ligate.macho.objc import merge_image_info

            contents = merge_image_info(program.sections, rows)
            outputs.generate(DATA, b"__objc_imageinfo", 0, 2, Ready(contents)).size = len(contents)

    def need_slot(self, row: int) -> None:
        flags = self.program.symbols.flags
        flags[row] |= sym.NEEDS_SLOT | (sym.REFERENCED if flags[row] & sym.BOUND else 0)

    def size(self, pool: Pool) -> None:
        """Call this once the references are scanned."""
        symbols, settings, slots = self.program.symbols, self.program.settings, self.slots
        self._size_unwinding(pool)
        self._binder = symbols.find(BINDER)
        slots.choose_stubs(settings.may_bind_lazily and not symbols.flags[self._binder] & sym.UNDEFINED, pool)
        if settings.may_bind_lazily:
            self.program.atoms.is_live[symbols.atom[LOADER_CACHE_SYMBOL]] = len(slots.lazy) > 0
        if len(slots.lazy):
            self.need_slot(self._binder)
            self.helper.size = slots.helper_start + len(slots.lazy) * slots.helper_size
        slots.choose_slots(pool)
        self.stubs.size = len(slots.stubbed) * slots.stub_size
        self.lazy_pointers.size = 0 if settings.uses_chains else 8 * len(slots.stubbed)
        self.got.size, self.thread_pointers.size = 8 * len(slots.got), 8 * len(slots.thread_pointers)

    def _size_unwinding(self, pool: Pool) -> None:
        self._unwinding = UnwindTables(self.program.unwinding, self.program.settings.has_compact_unwind, pool)
        self.unwind_info.is_wanted, self.frames.size = self._unwinding.has_info, self._unwinding.frames_size
        check_personalities(self.program, self._unwinding.personalities)
        for row in self._unwinding.personalities:
            self.need_slot(row)

    def plan_unwinding(self, layout: Layout, pool: Pool) -> None:
        """Call this whenever code has moved within its section."""
        if self._unwinding.has_info:
            code = [layout.members.of(each.index) for each in layout.sections if each.flags & INSTRUCTIONS]
            self.unwind_info.size = self._unwinding.plan(layout.members, code, pool)
            self._text = layout.text

    def indirect(self) -> dict[OutputSection, memoryview]:
        """The sections that the indirect symbol table describes, with the symbol of each entry."""
        slots = self.slots
        rows = {self.stubs: slots.stubbed, self.got: slots.got, self.lazy_pointers: slots.stubbed}
        rows[self.thread_pointers] = slots.thread_pointers
        return {output: each for output, each in rows.items() if output.size}

    def locate(self) -> None:
        self.slots.locate(self.stubs.address, self.got.address, self.thread_pointers.address)

    def _write_stubs(self, out: memoryview) -> None:
        self.slots.write_stubs(out, self.stubs.address, self.lazy_pointers.address)

    def _write_helper(self, out: memoryview) -> None:
        cache, binder = self.program.symbols.address[LOADER_CACHE_SYMBOL], self.slots.slot_of(self._binder)
        self.slots.write_helper(out, self.helper.address, cache, binder, self.lazy_offsets)

    def _write_unwind_info(self, out: memoryview) -> None:
        self._unwinding.write_info(out, self._text.address, self.slots.slot_of)

    def _write_frames(self, out: memoryview) -> None:
        self._unwinding.write_frames(out, self.frames.address, self.slots.slot_of)

    def _write_got(self, out: memoryview) -> None:
        self.slots.write_slots(out, self.slots.got)

    def _write_lazy_pointers(self, out: memoryview) -> None:
        self.slots.write_lazy_pointers(out, self.helper.address)

    def _write_thread_pointers(self, out: memoryview) -> None:
        self.slots.write_slots(out, self.slots.thread_pointers)
