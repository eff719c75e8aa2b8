"""The reports of `ligate dyld_info`. Each can write its text, or give its fields for JSON."""

from collections.abc import Iterator
from functools import cached_property

from ligate.formats.elf.relocation_names import numbered
from ligate.formats.macho import abi
from ligate.formats.macho.image import MachO
from ligate.tools import macho_tables
from ligate.tools.api.macho import MachOBinary
from ligate.tools.api.records import as_json, decoded
from ligate.tools.inputs import Input
from ligate.tools.macho_symbols import protection_text
from ligate.tools.macho_tables import library_names, write_exports
from ligate.tools.objdump.load_commands import short_version, uuid_text
from ligate.tools.running import Run

Fields = dict[str, object]

PLATFORMS = numbered("""
    =1 macOS iOS tvOS watchOS bridgeOS MacCatalyst iOS-sim tvOS-sim watchOS-sim driverKit visionOS
    visionOS-sim
""")
SPECIAL_LIBRARIES = {
    abi.BIND_SPECIAL_DYLIB_SELF: b"<this-image>",
    abi.BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE: b"<main-executable>",
    abi.BIND_SPECIAL_DYLIB_FLAT_LOOKUP: b"<flat-namespace>",
    abi.BIND_SPECIAL_DYLIB_WEAK_LOOKUP: b"<weak-def-coalesce>",
}


class Image:
    """What the reports of one file share."""

    def __init__(self, run: Run, source: Input, file: MachO) -> None:
        self.run, self.file, self.binary = run, file, MachOBinary(source)
        self.base = file.base_address()
        self.libraries = library_names(file) | SPECIAL_LIBRARIES

    @cached_property
    def names(self) -> dict[int, str]:
        """Of functions, by address. A global name is preferred."""
        functions = [each for each in self.binary.symbols if each.kind == "function"]
        return {
            each.address: each.name for each in sorted(functions, key=lambda each: each.binding != "local")
        }


class Report:
    title = ""

    def __init__(self, image: Image) -> None:
        self.image, self.run, self.file, self.binary = image, image.run, image.file, image.binary

    def fields(self) -> Fields:
        raise NotImplementedError

    def lines(self) -> Iterator[str]:
        yield from ()

    def write(self) -> None:
        self.run.print(f"    -{self.title}:")
        for line in self.lines():
            self.run.print(" " * 8 + line)


class Platform(Report):
    title = "platform"

    def _rows(self) -> list[tuple[str, str, str]]:
        return [
            (PLATFORMS.get(platform, str(platform)), short_version(minimum), short_version(sdk))
            for platform, minimum, sdk in self.file.platforms()
        ]

    def fields(self) -> Fields:
        return {
            "platforms": [dict(zip(("name", "minimum", "sdk"), each, strict=True)) for each in self._rows()]
        }

    def lines(self) -> Iterator[str]:
        for name, minimum, sdk in [("platform", "minOS", "sdk"), *self._rows()]:
            yield f"{name:>8}     {minimum:10}{sdk}"


class Uuid(Report):
    title = "uuid"

    def fields(self) -> Fields:
        return {"uuid": next(self.lines(), None)}

    def lines(self) -> Iterator[str]:
        if self.binary.identifier:
            yield uuid_text(self.binary.identifier)


class Segments(Report):
    title = "segments"

    def fields(self) -> Fields:
        return {
            "segments": list(map(as_json, self.binary.segments)),
            "sections": list(map(as_json, self.binary.sections)),
        }

    def lines(self) -> Iterator[str]:
        yield "load-offset   segment section        sect-size  seg-size perm"
        for each in self.file.segments:
            if (offset := each.address - self.image.base) >= 0:  # which leaves out __PAGEZERO
                size, protection = f"{each.size // 1024}KB", protection_text(each.protection, ".")
                yield f"0x{offset:08X}    {decoded(each.name):31}{size:>11} {protection}"
            for section in each.sections:
                offset = section.address - self.image.base
                yield f"0x{offset:08X}            {decoded(section.name):16}{section.size:8}"


class LinkedDylibs(Report):
    title = "linked_dylibs"

    def fields(self) -> Fields:
        return {
            "name": self.binary.name,
            "libraries": list(map(as_json, self.binary.libraries)),
            "rpaths": self.binary.rpaths,
        }

    def lines(self) -> Iterator[str]:
        yield "attributes     load path"
        for each in self.file.dependents():
            uses = {
                "upward": each.is_upward,
                "weak-link": each.is_weak,
                "re-export": each.is_reexported,
                "lazy": each.role == abi.LC_LAZY_LOAD_DYLIB,
            }
            yield f"{' '.join(filter(uses.get, uses)):14} {decoded(each.name)}"

    def write(self) -> None:
        super().write()
        if self.binary.rpaths:
            self.run.print("\n        ".join(["    -rpaths:", *self.binary.rpaths]))


class Functions(Report):
    """A list of addresses, each with its offset from the header and its name if it has one."""

    def addresses(self) -> list[int]:
        raise NotImplementedError

    def fields(self) -> Fields:
        return {
            self.title: [{"address": each, "name": self.image.names.get(each)} for each in self.addresses()]
        }

    def lines(self) -> Iterator[str]:
        for each in self.addresses():
            yield f"0x{each - self.image.base:08X}  {self.image.names.get(each, '')}".rstrip(" ")


class Inits(Functions):
    title = "inits"

    def addresses(self) -> list[int]:
        from ligate.tools.dyld_info.objc import load_methods

        methods = load_methods(self.binary)
        self.image.names = methods | self.image.names
        return [*methods, *self.binary.initializers]


class FunctionStarts(Functions):
    title = "function_starts"

    def addresses(self) -> list[int]:
        return macho_tables.function_starts(self.file)


class Exports(Report):
    title = "exports"

    def fields(self) -> Fields:
        return {"exports": list(map(as_json, self.binary.exports))}

    def write(self) -> None:
        self.run.print("    -exports:\n        offset      symbol")
        words, libraries = (b"weak-def", b"per-thread", b"absolute"), self.image.libraries
        write_exports(
            self.run, self.file, 0, lambda rows, row: [b" " * 8, *rows.template(row, words, libraries)]
        )
