"""Symbols that the linker defines, if something refers to them and no object does."""

from ligate.elf import sections as sec
from ligate.elf import symbols as sym
from ligate.elf.kinds import Kind
from ligate.elf.layout import Layout
from ligate.elf.outputs import OutputSection
from ligate.elf.symbols import Symbols
from ligate.formats.elf import abi

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Locator = Callable[[Layout], tuple[int, int]]  # gives an address, and the index of its section


def _image_start(layout: Layout) -> tuple[int, int]:
    return layout.image_base, 1


def _start_of(name: bytes) -> "Locator":
    def locate(layout: Layout) -> tuple[int, int]:
        output = layout.by_name.get(name)
        return (output.address, output.index) if output and output.has_members else _image_start(layout)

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
_end_of_image = _end_of_last(lambda output: not output.is_large)

PUBLIC: "dict[bytes, Locator]" = {
    b"__executable_start": _image_start,
    b"__bss_start": _start_of(b".bss"),
    **dict.fromkeys([b"etext", b"_etext", b"__etext"], _end_of_code),
    **dict.fromkeys([b"edata", b"_edata"], _end_of_data),
    **dict.fromkeys([b"end", b"_end"], _end_of_image),
}
HIDDEN: "dict[bytes, Locator]" = {
    b"__ehdr_start": _image_start,
    b"__dso_handle": _image_start,
    b"_GLOBAL_OFFSET_TABLE_": _start_of(b".got.plt"),
    b"_TLS_MODULE_BASE_": _tls_start,
    b"__GNU_EH_FRAME_HDR": _start_of(b".eh_frame_hdr"),
    b"__preinit_array_start": _start_of(b".preinit_array"),
    b"__preinit_array_end": _end_of(b".preinit_array"),
    b"__init_array_start": _start_of(b".init_array"),
    b"__init_array_end": _end_of(b".init_array"),
    b"__fini_array_start": _start_of(b".fini_array"),
    b"__fini_array_end": _end_of(b".fini_array"),
}


class Boundaries:
    def __init__(self, symbols: Symbols, is_dynamic: bool) -> None:
        self.symbols, self.is_dynamic = symbols, is_dynamic
        self.locators: dict[int, Locator] = {}

    def provide_all(self, kinds: list[Kind]) -> None:
        is_dynamic = self.is_dynamic
        self._bracket_named_sections(kinds)
        for name, locator in PUBLIC.items():
            self.provide(name, locator, 0)
        for name, locator in HIDDEN.items():
            self.provide(name, locator, sym.HIDDEN | (abi.STT_TLS if locator is _tls_start else 0))
        if is_dynamic:
            self.provide(b"_DYNAMIC", _start_of(b".dynamic"), sym.HIDDEN)
        # With no loader, the C library's start-up code applies the IFUNC relocations between these.
        self.provide(
            b"__rela_iplt_start", _image_start if is_dynamic else _start_of(b".rela.plt"), sym.HIDDEN
        )
        self.provide(b"__rela_iplt_end", _image_start if is_dynamic else _end_of(b".rela.plt"), sym.HIDDEN)

    def provide(self, name: bytes, locator: "Locator", flags: int) -> bool:
        """Define a symbol if it is wanted, and tell whether it was."""
        symbols = self.symbols
        row = symbols.find(name)
        if row < 0 or symbols.section[row] not in (sym.UNDEFINED, sym.SHARED):
            return False
        if not symbols.flags[row] & sym.USED and (flags & sym.HIDDEN or symbols.section[row] == sym.SHARED):
            return False
        symbols.section[row] = sym.BOUNDARY
        symbols.version[row] = 0
        symbols.flags[row] = symbols.flags[row] & ~(sym.TYPE | sym.WEAK) | sym.USED | flags
        self.locators[row] = locator
        return True

    def _bracket_named_sections(self, kinds: list[Kind]) -> None:
        """Define `__start_NAME` and `__stop_NAME`. Through them, a program uses all of section NAME."""
        bracketed = set()
        for kind in kinds:
            name = kind.stem
            if kind.traits and name.isascii() and name.decode().isidentifier():
                starts = self.provide(b"__start_" + name, _start_of(name), sym.PROTECTED)
                if self.provide(b"__stop_" + name, _end_of(name), sym.PROTECTED) or starts:
                    bracketed.add(name)
                if name in bracketed:
                    kind.traits |= sec.ROOT

    def place(self, layout: Layout) -> None:
        for row, locate in self.locators.items():
            self.symbols.address[row], self.symbols.value[row] = locate(layout)
