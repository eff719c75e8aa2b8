"""One ELF file as it is being shown."""

from ligate.core.pages import Page
from ligate.formats.elf.image import Elf, Section
from ligate.tools.inputs import Input
from ligate.tools.readelf.options import Settings
from ligate.tools.readelf.texts import Fitter
from ligate.tools.running import Run, text_of


class FittedNames(dict[tuple[bytes, int], str]):
    """By a name and a column's width: the name padded, and shortened unless lines may be wide."""

    def __init__(self, settings: Settings) -> None:
        self.fitter = Fitter(settings.is_wide, settings.marks_truncation)
        self._page = Page()

    def __missing__(self, key: tuple[bytes, int]) -> str:
        self.fitter.write(self._page, memoryview(key[0]), -key[1])
        return self.setdefault(key, text_of(bytes(self._page.take())))


class View:
    def __init__(self, run: Run, settings: Settings, fitted: FittedNames, elf: Elf, source: Input) -> None:
        self.run, self.settings, self.fitted, self.elf, self.source = run, settings, fitted, elf, source
        self.print = run.print
        self.is_wide = settings.is_wide

    def word(self, value: int) -> str:
        return f"{value:0{2 * self.elf.word_size}x}"


def section_name(elf: Elf, section: Section) -> str:
    """In full, with stand-ins for whatever is not printable ASCII."""
    if not elf.names_index:
        return "<no-strings>"
    if section.name.isascii() and section.name.decode().isprintable():
        return section.name.decode()[:256]
    return "".join(map(_spelled, section.name))[:256]


def _spelled(byte: int) -> str:
    if byte < 0x20 or byte == 0x7F:
        return "^" + text_of(bytes([byte + 0x40]))
    return chr(byte) if byte < 0x80 else f"<{byte:02X}>"
