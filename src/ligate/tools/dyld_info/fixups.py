"""The reports of `ligate dyld_info` on what dyld must bind and rebase."""

from collections.abc import Iterator
from functools import partial

from ligate.formats.macho import abi
from ligate.formats.macho import fixup_abi as fx
from ligate.formats.macho.chains import Chains, has_chains
from ligate.tools.api.records import as_json, decoded, stored
from ligate.tools.dyld_info.opcodes import read_program
from ligate.tools.dyld_info.reports import Fields, Report
from ligate.tools.listing import MARK, OFFSET, UPPER_HEX, number, padded
from ligate.tools.macho_symbols import short_name
from ligate.tools.macho_tables import OPCODE_TABLES, Fixup, fixup_tables

POINTER_FORMATS = {
    fx.DYLD_CHAINED_PTR_64: "DYLD_CHAINED_PTR_64",
    fx.DYLD_CHAINED_PTR_64_OFFSET: "DYLD_CHAINED_PTR_64_OFFSET",
}


class Imports(Report):
    title = "imports"

    def fields(self) -> Fields:
        return {"imports": list(map(as_json, self.binary.imports))}

    def lines(self) -> Iterator[str]:
        """With chains, the whole table, whose rows the binds give by number."""
        if has_chains(self.file):
            table = Chains(self.file).imports
            for row in range(table.count):
                addend = f"{table.addend[row]:+#x}" if table.addend[row] else ""
                name, library = decoded(table.name_of(row)) + addend, self.image.libraries[table.ordinal[row]]
                yield f"0x{row:04X}  {_import_text(name, bool(table.flags[row] & 1), library)}"
            return
        ordinals: dict[bytes, int] = {}
        for fixups in fixup_tables(self.file):
            if fixups.name != "weak_bind":
                ordinals |= {each.name: each.ordinal for each in fixups.samples}
        for each in self.binary.imports:
            ordinal = ordinals.get(stored(each.name), abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP)
            library = short_name(stored(each.library)) if each.library else self.image.libraries[ordinal]
            yield _import_text(each.name, each.binding == "weak", library)


def _import_text(name: str, is_weak: bool, library: bytes) -> str:
    return f"{name}{' [weak-import]' * is_weak}  (from {decoded(library)})"


class Fixups(Report):
    title = "fixups"

    def fields(self) -> Fields:
        return {"fixups": [as_json(each) for each in self.binary.relocations if each.kind != "static"]}

    def write(self) -> None:
        self.run.print(
            "    -fixups:\n        segment      section          address          type       target"
        )
        for fixups in fixup_tables(self.file):
            listing = fixups.listing(partial(self._template, fixups.name))
            self.run.write_rows(listing.put, listing.count)

    def _template(self, table: str, fixup: Fixup) -> list[bytes | int]:
        place = b"        %-12b %-16b " % (fixup.segment.name, fixup.section_name)
        start: list[bytes | int] = [place, MARK, b"0x", number(UPPER_HEX, 0, 8), padded(16)]
        if fixup.is_rebase:
            return [*start, b" rebase     0x", number(UPPER_HEX, 1, 8), b"\n"]
        library = self.image.libraries[
            abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP if table == "weak_bind" else fixup.ordinal
        ]
        target = b" %-10b %b/%b" % (b"lazy-bind" if table == "lazy_bind" else b"bind", library, fixup.name)
        return [*start, target, number(OFFSET, 1), b" [weak-import]\n" if fixup.is_weak else b"\n"]


class FixupChains(Report):
    title = "fixup_chains"

    def fields(self) -> Fields:
        return {
            "fixup_chains": [
                {
                    "segment": decoded(self.file.segments[each.segment].name),
                    "page_size": each.page_size,
                    "pointer_format": POINTER_FORMATS[each.pointer_format],
                    "segment_offset": each.segment_offset,
                    "max_pointer": each.max_valid_pointer,
                    "starts": [
                        None if start == fx.DYLD_CHAINED_PTR_START_NONE else start for start in each.pages
                    ],
                }
                for each in (Chains(self.file).starts if has_chains(self.file) else [])
            ]
        }

    def lines(self) -> Iterator[str]:
        for each in Chains(self.file).starts if has_chains(self.file) else []:
            yield f"seg[{each.segment}]: {decoded(self.file.segments[each.segment].name)}"
            yield f"  page_size:       0x{each.page_size:04X}"
            yield f"  pointer_format:  {each.pointer_format} ({POINTER_FORMATS[each.pointer_format]})"
            yield f"  segment_offset:  0x{each.segment_offset:08X}"
            yield f"  max_pointer:     0x{each.max_valid_pointer:08X}"
            yield f"  pages:           {len(each.pages)}"
            for page in each.chained_pages():
                yield f"    start[{page:2}]:     0x{each.pages[page]:04X}"


class Opcodes(Report):
    title = "opcodes"

    def fields(self) -> Fields:
        keys = ("offset", "opcode", "operands")
        return {
            "opcodes": {
                name: [dict(zip(keys, each, strict=True)) for each in read_program(self.file, name)]
                for name in OPCODE_TABLES
            }
        }

    def lines(self) -> Iterator[str]:
        for name in OPCODE_TABLES:
            title = f"{name.replace('_', ' ')} opcodes"
            yield f"{title}:" if len(self.file.dyld_info(name)) else f"no {title}"
            for offset, opcode, operands in read_program(self.file, name):
                words = (
                    f"{each:#x}" if isinstance(each, int) and each > 15 else str(each) for each in operands
                )
                yield f"    0x{offset:04X} {opcode}({', '.join(words)})"
