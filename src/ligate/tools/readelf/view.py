"""One ELF file as it is being shown."""

from ligate.core.pages import Page
from ligate.formats.elf.image import Elf, Section
from ligate.tools.readelf.options import Settings
from ligate.tools.readelf.texts import Fitter
from ligate.tools.running import Run, text_of


class View:
    def __init__(self, run: Run, settings: Settings, elf: Elf, label: str) -> None:
        self.run, self.settings, self.elf, self.label = run, settings, elf, label
        self.print = run.print
        self.is_wide = settings.is_wide
        self.fitter = Fitter(settings.is_wide, settings.marks_truncation)
        self._page = Page()

    def fitted(self, name: bytes, width: int) -> str:
        """A name in a column: padded, and shortened unless lines may be wide."""
        self.fitter.write(self._page, memoryview(name), -width)
        return text_of(bytes(self._page.take()))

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
