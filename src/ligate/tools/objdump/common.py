"""The text that is the same for both formats."""

from ligate.tools.listing import HEX, NAME, Strings, number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ligate.tools.inputs import Input
    from ligate.tools.objdump.options import Settings
    from ligate.tools.running import Run

BYTES_PER_LINE = 16
BLOCK = 1 << 16
VISIBLE = bytes(byte if 0x20 <= byte < 0x7F else 0x2E for byte in range(256))

# An index, a name, a size, an address (and perhaps a load address), and the words for its type.
SectionRow = tuple[int, bytes, int, tuple[int, ...], list[bytes]]


class Dump:
    """One object file's output. A subclass has a method for each part that its format has."""

    format_name = ""
    digits = 16  # of an address

    def __init__(self, run: "Run", source: "Input", settings: "Settings") -> None:
        self.run, self.source, self.settings = run, source, settings

    def show(self, part: str) -> None:
        method = getattr(self, "show_" + part.replace("-", "_"), None)
        if method:
            method()
        else:
            self.run.warn(f"{self.source.label}: its format has nothing for --{part}")

    def show_disassemble(self) -> None:
        from ligate.tools.objdump.code import show_code

        show_code(self)

    def relocation_texts(self, section: int) -> list[tuple[int, bytes, bytes]]:
        """The offset, type and value of each relocation of the section with this number."""
        raise NotImplementedError

    def stub_names(self) -> dict[int, bytes]:
        """What each stub calls, by its address, if a table says so."""
        return {}

    def write_start(self, architecture: str, entry: int) -> None:
        self.run.print(f"architecture: {architecture}\nstart address: 0x{entry:0{self.digits}x}")

    def write_sections(self, rows: list[SectionRow], has_load_addresses: bool = False) -> None:
        width = max([13] + [len(row[1]) for row in rows])
        titles = [b"VMA", b"LMA"][: 1 + has_load_addresses]
        heading = b"".join([each.ljust(self.digits + 1) for each in titles])
        layout = b"%%3d %%-%db %%08x %b%%b\n" % (width, b"%%0%dx " % self.digits * len(titles))
        lines = [
            layout % (index, name, size, *addresses, b", ".join(words))
            for index, name, size, addresses, words in rows
        ]
        self.run.write(
            b"\nSections:\nIdx %-*b Size     %bType\n" % (width, b"Name", heading) + b"".join(lines)
        )

    def write_contents(self, name: bytes, address: int, size: int, contents: memoryview | None) -> None:
        """`contents` is None for a section of zeros."""
        self.run.write(b"Contents of section %b:\n" % name)
        if contents is None:
            self.run.print(
                f"<skipping contents of bss section at [{address:04x}, {(address + size) % 2**64:04x})>"
            )
            return
        for start in range(0, len(contents), BLOCK):
            block = bytes(contents[start : start + BLOCK])
            digits, letters = block.hex(" ", -4).encode(), block.translate(VISIBLE)
            lines = (
                b" %04x %-36b %b\n"
                % (address + start + at, digits[9 * at // 4 : 9 * at // 4 + 36], letters[at : at + 16])
                for at in range(0, len(block), BYTES_PER_LINE)
            )
            self.run.write(b"".join(lines))

    def write_relocation_heading(self, title: bytes) -> None:
        self.run.write(b"\n%b\n%-*b %-24b VALUE\n" % (title, self.digits, b"OFFSET", b"TYPE"))

    def symbol_template(self, flags: str, section: bytes, *rest: bytes | int) -> list[bytes | int]:
        return [number(HEX, 0, self.digits), b" %b %b" % (flags.encode(), section), *rest, b" ", NAME, b"\n"]

    def demangle(self, names: Strings, rows: memoryview, is_macho: bool = False) -> None:
        if self.settings.demangle:
            from ligate.tools.spelling import LLVM, MACHO, respell

            respell(names, rows, MACHO if is_macho else LLVM, self.run.pool)
