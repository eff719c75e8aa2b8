"""Which of the wanted names a file defines, read as cheaply as its format allows."""

from ligate.explain.errors.link import Link
from ligate.explain.errors.sieve import NameList, NameSet, list_symbols
from ligate.formats.archive import SIGNATURE, THIN_SIGNATURE, Archive
from ligate.formats.elf import abi as elf
from ligate.formats.elf.identity import IDENTITY_SIZE, describe, identify
from ligate.formats.elf.image import Elf, is_elf
from ligate.formats.macho import abi as macho
from ligate.formats.macho.image import HEADER, MachO, is_macho
from ligate.formats.macho.universal import architecture_name, is_universal, read_slices

# For `list_symbols`
ELF_LAYOUTS = {False: (16, 14, 0xFFFF), True: (24, 6, 0xFFFF)}  # st_shndx, by whether it is wide
MACHO_LAYOUT = (macho.NLIST_SIZE, 4, macho.N_TYPE)

STUB_PUNCTUATION = bytes.maketrans(b"[]{},'\"", b" " * 7)


class Offer:
    def __init__(self, names: set[bytes], architecture: str = "", is_shared: bool = False) -> None:
        self.names, self.is_shared = names, is_shared
        self.architecture = architecture  # empty if it suits any


class Offers:
    def __init__(self, link: Link, wanted: list[bytes]) -> None:
        self.link, self.wanted = link, NameSet(wanted)
        self._stub_words: set[bytes] = set()

    def read(self, data: memoryview) -> Offer:
        data = best_slice(data, self.link.architecture)
        if is_elf(data):
            return self._read_elf(Elf(data))
        if is_macho(data):
            return self._read_macho(MachO(data))
        if data[: len(SIGNATURE)] in (SIGNATURE, THIN_SIGNATURE):
            archive = Archive(data, 0, len(data))
            names = self.wanted.names.intersection([name for name, _ in archive.index() or []])
            first = 0 if archive.is_thin else archive.first_member()
            return Offer(names, _architecture(data[first:]))
        return self._read_stub(bytes(data)) if self.link.platform else Offer(set())

    def _read_elf(self, image: Elf) -> Offer:
        is_object = image.type == elf.ET_REL
        table, names = image.symbols() if is_object else image.dynamic_symbols(), set()
        if table:
            listed = list_symbols(table.elf.data, table.names, ELF_LAYOUTS[image.wide], True)
            for name, _, _, binding, *_, version in map(table.row, self.wanted.rows_among(listed)):
                if binding != elf.STB_LOCAL and not int(version) & elf.VERSYM_HIDDEN:
                    names.add(name)
        return Offer(names, _architecture(image.data), not is_object)

    def _read_macho(self, image: MachO) -> Offer:
        if image.type == macho.MH_OBJECT:
            from ligate.formats.macho.externals import defined_externals

            names = self.wanted.names.intersection(defined_externals(*image.symbol_table(), image.wide))
            return Offer(names, image.architecture)
        from ligate.formats.macho.trie import Trie

        if image.type != macho.MH_DYLIB or image.find(macho.LC_SUB_FRAMEWORK, macho.LC_SUB_CLIENT):
            return Offer(set())
        exports = Trie(image.exports_trie()).exports()
        listed = NameList(exports.names, exports.name_start, exports.name_length)
        return Offer(set(map(listed.name, self.wanted.rows_among(listed))), image.architecture, True)

    def _read_stub(self, text: bytes) -> Offer:
        """An SDK has hundreds, so only one that holds a wanted word is parsed."""
        from ligate.formats.macho.tbd import read_tbd

        if not self._stub_words:
            # Objective-C's names are listed without their prefix, and at one time kept its underscore.
            classes = [name.partition(b"_$_")[2] for name in self.wanted.names if name.startswith(b"_OBJC_")]
            self._stub_words = {*self.wanted.names, *classes, *(b"_" + each for each in classes)}
        if self._stub_words.isdisjoint(text.translate(STUB_PUNCTUATION).split()):
            return Offer(set())
        architecture, platform = self.link.architecture, self.link.platform
        stubs = read_tbd(text, architecture, platform)
        if not stubs[0].is_suitable:
            architecture = next((name for name, each in stubs[0].targets if each == platform), "")
            stubs = read_tbd(text, architecture, platform)
        if stubs[0].clients or stubs[0].umbrella:  # a program may not link to it
            return Offer(set())
        exports = [name.encode() for stub in stubs for names in stub.exports.values() for name in names]
        return Offer(self.wanted.names.intersection(exports), architecture, True)


def best_slice(data: memoryview, architecture: str) -> memoryview:
    """Of a universal file, the part for an architecture, or else the first."""
    if not is_universal(data):
        return data
    best = min(read_slices(data), key=lambda each: each.architecture != architecture)
    return data[best.offset : best.offset + best.size]


def _architecture(data: memoryview) -> str:
    if is_elf(data) and len(data) >= IDENTITY_SIZE:
        return describe(identify(bytes(data[:IDENTITY_SIZE])))
    return architecture_name(*HEADER.unpack_from(data)[1:3]) if is_macho(data) else ""
