"""Symbols that the linker defines, if something refers to them and no object does."""

from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.kinds import Kind
from ligate.elf.layout import Layout
from ligate.elf.outputs import OutputSection, signed
from ligate.elf.program import Program
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    Locator = Callable[[Layout], tuple[int, int]]  # gives an address, and the index of its section


def _image_start(layout: Layout) -> tuple[int, int]:
    return layout.image_base, 1


def _file_header(layout: Layout) -> tuple[int, int]:
    return _image_start(layout) if layout.loads_headers else (0, 0)


def _start_of(name: bytes) -> "Locator":
    def locate(layout: Layout) -> tuple[int, int]:
        output = layout.by_name.get(name)
        return (
            (output.address, output.index)
            if output and (output.has_members or output.size)
            else _image_start(layout)
        )

    return locate


def _end_of_last(wanted: "Callable[[OutputSection], object]") -> "Locator":
    def locate(layout: Layout) -> tuple[int, int]:
        for output in reversed(layout.outputs):
            if output.size and output.flags & abi.SHF_ALLOC and not output.is_tbss and wanted(output):
                return output.address + output.size, output.index
        return _image_start(layout)

    return locate


def _end_of(name: bytes) -> "Locator":
    def locate(layout: Layout) -> tuple[int, int]:
        address, index = _start_of(name)(layout)
        return address + (layout.by_name[name].size if name in layout.by_name else 0), index

    return locate


def _tls_start(layout: Layout) -> tuple[int, int]:
    first = next((output for output in layout.outputs if output.flags & abi.SHF_TLS and output.size), None)
    return (first.address, first.index) if first else (0, 0)


_end_of_code = _end_of_last(lambda output: output.flags & abi.SHF_EXECINSTR)
_end_of_data = _end_of_last(lambda output: output.type != abi.SHT_NOBITS and not output.is_large)


def _end_of_image(layout: Layout) -> tuple[int, int]:
    """Start-up code clears from `__bss_start` to here, even if `.bss` is empty."""
    return max(_end_of_last(lambda output: not output.is_large)(layout), _start_of(b".bss")(layout))


PUBLIC: "dict[bytes, Locator]" = {
    b"__executable_start": _image_start,
    b"__bss_start": _start_of(b".bss"),
    **dict.fromkeys([b"etext", b"_etext", b"__etext"], _end_of_code),
    **dict.fromkeys([b"edata", b"_edata"], _end_of_data),
    **dict.fromkeys([b"end", b"_end"], _end_of_image),
}
HIDDEN: "dict[bytes, Locator]" = {
    b"__ehdr_start": _file_header,
    b"__dso_handle": _image_start,
    b"_TLS_MODULE_BASE_": _tls_start,
}
ARRAYS = (b".preinit_array", b".init_array", b".fini_array")
VISIBILITIES = {
    "default": 0,
    "protected": sym.PROTECTED,
    "hidden": sym.HIDDEN,
    "internal": sym.HIDDEN | sym.INTERNAL,
}


def is_wanted(symbols: Symbols, row: int, flags: int) -> bool:
    """Whether a reference waits for a definition that has these flags."""
    if row < 0 or symbols.section[row] not in (sym.UNDEFINED, sym.SHARED):
        return False
    return bool(symbols.flags[row] & sym.USED) or not (
        flags & sym.HIDDEN or symbols.section[row] == sym.SHARED
    )


def take_over(symbols: Symbols, row: int, flags: int) -> None:
    """Make a symbol one that the layout places."""
    symbols.section[row] = sym.BOUNDARY
    symbols.version[row] = 0
    symbols.flags[row] = symbols.flags[row] & ~(sym.TYPE | sym.WEAK) | sym.USED | flags


class Boundaries:
    def __init__(self, program: Program) -> None:
        self.program, self.symbols = program, program.symbols
        self.settings = program.files.inputs.settings
        self.locators: dict[int, Locator] = {}

    def provide_all(
        self, kinds: list[Kind], described: "Collection[bytes]" = (), dissolved: "Collection[bytes]" = ()
    ) -> None:
        """A script adds the `described` output sections, and puts the `dissolved` ones inside others."""
        self._bracket_named_sections(kinds, described, dissolved)
        for name, locator in PUBLIC.items():
            self.provide(name, locator, 0)
        for name, locator in HIDDEN.items():
            self.provide(name, locator, sym.HIDDEN | (abi.STT_TLS if locator is _tls_start else 0))
        for name in ARRAYS:
            if name not in dissolved:
                self.provide(b"__" + name[1:] + b"_start", _start_of(name), sym.HIDDEN)
                self.provide(b"__" + name[1:] + b"_end", _end_of(name), sym.HIDDEN)
        self._mark_synthetic_sections({kind.stem: kind.first for kind in kinds if kind.is_internal})

    def provide(self, name: bytes, locator: "Locator", flags: int) -> bool:
        """Define a symbol if it is wanted, and tell whether it was."""
        row = self.symbols.find(name)
        if not is_wanted(self.symbols, row, flags):
            return False
        take_over(self.symbols, row, flags)
        self.locators[row] = locator
        return True

    def _mark_synthetic_sections(self, rows: dict[bytes, int]) -> None:
        """A script can put these anywhere, so the names of output sections are no guide."""
        sections, is_dynamic = self.program.sections, self.program.is_dynamic

        def mark(symbol: bytes, name: bytes, is_end: bool = False) -> None:
            def locate(layout: Layout) -> tuple[int, int]:
                row = rows.get(name)
                if row is None or sections.output[row] < 0:
                    return _image_start(layout)
                output = layout.outputs[sections.output[row]]
                return output.address + sections.offset[row] + is_end * sections.size[row], output.index

            self.provide(symbol, locate, sym.HIDDEN)

        mark(b"_GLOBAL_OFFSET_TABLE_", b".got" if sections.files.machine == abi.EM_AARCH64 else b".got.plt")
        mark(b"__GNU_EH_FRAME_HDR", b".eh_frame_hdr")
        if is_dynamic:
            mark(b"_DYNAMIC", b".dynamic")
        # With no loader, the C library's start-up code applies the IFUNC relocations between these.
        for form in (b"rela", b"rel"):
            table = b".dynamic" if is_dynamic else b".%s.plt" % form
            mark(b"__%s_iplt_start" % form, table)
            mark(b"__%s_iplt_end" % form, table, is_end=not is_dynamic)

    def _bracket_named_sections(
        self, kinds: list[Kind], described: "Collection[bytes]", dissolved: "Collection[bytes]"
    ) -> None:
        """Define `__start_NAME` and `__stop_NAME`. Through them, a program uses all of section NAME."""
        flags = VISIBILITIES[self.settings.start_stop_visibility]
        kept = set()
        for name in dict.fromkeys([*(kind.stem for kind in kinds if kind.traits), *described]):
            if name.isascii() and ("_" + name.decode()).isidentifier() and name not in dissolved:
                starts = self.provide(b"__start_" + name, _start_of(name), flags)
                stops = self.provide(b"__stop_" + name, _end_of(name), flags)
                # Before version 2.34, glibc had no other way to keep its tables.
                if (starts or stops) and (not self.settings.start_stop_gc or name.startswith(b"__libc_")):
                    kept.add(name)
        for kind in kinds:
            if kind.traits and kind.stem in kept:
                kind.traits |= sec.ROOT

    def place(self, layout: Layout) -> None:
        for row, locate in self.locators.items():
            address, self.symbols.value[row] = locate(layout)
            self.symbols.address[row] = signed(address)
