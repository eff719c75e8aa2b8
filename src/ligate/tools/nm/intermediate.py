"""The symbols of intermediate code: GCC's as GNU nm lists them with its plugin, and LLVM's as llvm-nm does.

libtool and CMake find what a library must export in this text, when they build with `-flto`.
"""

from ligate.formats.intermediate import CODE, DATA, ZEROS, Declared
from ligate.tools.nm import headings
from ligate.tools.nm.options import BY_ADDRESS, BY_SIZE, DARWIN, NAMES, POSIX, SYSV, UNSORTED, Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.tools.inputs import Input
    from ligate.tools.running import Run

KIND_LETTERS = {CODE: "t", DATA: "d", ZEROS: "b"}


def letter_of(symbol: Declared) -> str:
    if symbol.is_undefined:
        return "w" if symbol.is_weak else "U"
    if symbol.is_weak or symbol.is_common:
        return "W" if symbol.is_weak else "C"
    return KIND_LETTERS[symbol.kind].upper() if symbol.is_global else KIND_LETTERS[symbol.kind]


class Table:
    def __init__(
        self, source: "Input", settings: Settings, symbols: list[Declared], architecture: str
    ) -> None:
        self.source, self.settings, self.symbols, self.architecture = source, settings, symbols, architecture
        self.is_empty = settings.dynamic or not symbols

    def heading(self) -> bytes:
        raise NotImplementedError

    def prefix(self) -> bytes:
        raise NotImplementedError

    def speller(self) -> "Callable[[bytes], bytes]":
        raise NotImplementedError

    def line(self, symbol: Declared, name: bytes) -> bytes:
        raise NotImplementedError

    def is_listed(self, symbol: Declared) -> bool:
        settings = self.settings
        if settings.defined_only if symbol.is_undefined else settings.undefined_only:
            return False
        if (settings.external_only and not symbol.is_global) or (settings.no_weak and symbol.is_weak):
            return False
        return settings.debugging or not symbol.is_private

    def listed(self) -> list[Declared]:
        settings = self.settings
        symbols = [] if self.is_empty else list(filter(self.is_listed, self.symbols))
        if settings.order != UNSORTED:
            by_address = settings.order == BY_ADDRESS
            symbols.sort(
                key=lambda each: (by_address and not each.is_undefined, each.name), reverse=settings.reverse
            )
        return symbols

    def write(self, run: "Run") -> None:
        prefix, spell = self.prefix(), self.speller() if self.settings.demangle else bytes
        run.write(b"".join([prefix + self.line(each, spell(each.name)) + b"\n" for each in self.listed()]))


class GccTable(Table):
    def heading(self) -> bytes:
        return headings.gnu_heading(self.source, self.settings, is_wide=False)

    def prefix(self) -> bytes:
        return headings.gnu_prefix(self.source, self.settings)

    def speller(self) -> "Callable[[bytes], bytes]":
        from ligate.core.demangling import GnuSpelling

        return GnuSpelling().spell

    def is_listed(self, symbol: Declared) -> bool:
        return self.settings.order != BY_SIZE and super().is_listed(symbol)  # none has a size

    def line(self, symbol: Declared, name: bytes) -> bytes:
        format, letter = self.settings.format, letter_of(symbol).encode()
        value = b" " * 8 if symbol.is_undefined else b"0 " if format == POSIX else b"0" * 8
        if format == SYSV:
            return b"%-20b|%b|   %b  |%18b|%8b|     |" % (name, value, letter, b"", b"")
        if format == POSIX:
            return b" ".join((name, letter, value))
        return name if format == NAMES else b" ".join((value, letter, name))


class BitcodeTable(Table):
    def __init__(self, source: "Input", settings: Settings) -> None:
        from ligate.formats.bitcode_symbols import Module
        from ligate.tools.inputs import check_architecture

        self._module = module = Module(source.data)
        check_architecture(module.architecture, settings.architectures)
        super().__init__(source, settings, module.symbols, module.architecture)

    def heading(self) -> bytes:
        return headings.llvm_heading(self.source, self.settings, self._module.is_wide)

    def prefix(self) -> bytes:
        return headings.llvm_prefix(self.source, self.settings)

    def speller(self) -> "Callable[[bytes], bytes]":
        from ligate.core.demangling import macho_spelling

        return macho_spelling

    def line(self, symbol: Declared, name: bytes) -> bytes:
        settings, letter = self.settings, letter_of(symbol).encode()
        width = 16 if self._module.is_wide else 8
        value, size = (b" " * width,) * 2 if symbol.is_undefined else (b"-" * width, b"0" * width)
        if settings.format == POSIX:
            return b"%b %b %b 0" % (name, letter, b"0" if symbol.is_undefined else value)
        if settings.format == DARWIN:
            return b"%b %b %b" % (value, _darwin_words(symbol), symbol.name)
        if settings.format == NAMES:
            return name
        if settings.format == SYSV:
            return b"%-20b|%b|   %b  |%18b|%b|     |" % (name, value, letter, b"", size)
        numbers = [value, size] if settings.print_size else [size if settings.order == BY_SIZE else value]
        return b" ".join((*numbers, letter, name))


def _darwin_words(symbol: Declared) -> bytes:
    place = b"(undefined)" if symbol.is_undefined else b"(LTO,CODE)" if symbol.kind == CODE else b"(LTO,DATA)"
    if not symbol.is_global:
        return place + b" non-external"
    is_private = symbol.visibility == "hidden" and not symbol.is_undefined
    return place + b" weak" * symbol.is_weak + b" private" * is_private + b" external"
