"""Find a linked file's Objective-C classes, and the `+load` methods that run before any initializer.

`__objc_nlclslist` and `__objc_nlcatlist` point to the classes and categories that have one. A class's own
methods are those of its metaclass. A list of methods holds either three pointers for each, or three
distances of 32 bits, of which the first leads to a pointer to the name.
"""

from ligate.core.errors import BadInput
from ligate.tools.api import Binary, Section
from ligate.tools.api.records import decoded
from ligate.tools.api.rows import address_finder

# Offsets in the runtime's 64-bit structures.
CLASS_DATA, DATA_NAME, DATA_METHODS = 32, 24, 32
CATEGORY_CLASS, CATEGORY_CLASS_METHODS = 8, 24
DATA_FLAGS = 7  # in the pointer to a class's data
RELATIVE_LIST = 0x80000000
CLASS_PREFIX = "_OBJC_CLASS_$_"


class _Memory:
    def __init__(self, binary: Binary) -> None:
        self._binary, self._find = binary, address_finder(binary.sections)
        self._contents: dict[Section, bytes] = {}
        self.fixups = {each.address: each for each in binary.relocations}

    def _at(self, address: int) -> tuple[bytes, int]:
        section = self._find(address)
        if not section:
            raise BadInput(0, "damaged: Objective-C's tables point outside the sections")
        if section not in self._contents:
            self._contents[section] = self._binary.contents(section)
        return self._contents[section], address - section.address

    def word(self, address: int, signed: bool = False) -> int:
        contents, at = self._at(address)
        return int.from_bytes(contents[at : at + 4], "little", signed=signed)

    def pointer(self, address: int) -> int:
        """0 unless it points into the file."""
        fixup = self.fixups.get(address)
        return fixup.addend or 0 if fixup and not fixup.symbol else 0

    def string(self, address: int) -> str:
        contents, at = self._at(address)
        return decoded(contents[at : contents.find(b"\0", at)])

    def class_data(self, address: int) -> int:
        return self.pointer(address + CLASS_DATA) & ~DATA_FLAGS

    def class_name(self, pointer: int) -> str:
        if address := self.pointer(pointer):
            return self.string(self.pointer(self.class_data(address) + DATA_NAME))
        fixup = self.fixups.get(pointer)
        return fixup.symbol.name.removeprefix(CLASS_PREFIX) if fixup and fixup.symbol else "?"

    def load_method(self, methods: int) -> int:
        """The address of `load` in a list of methods, or 0."""
        for index in range(self.word(methods + 4) if methods else 0):
            if self.word(methods) & RELATIVE_LIST:
                entry = methods + 8 + 12 * index
                name, code = (
                    self.pointer(entry + self.word(entry, True)),
                    entry + 8 + self.word(entry + 8, True),
                )
            else:
                entry = methods + 8 + 24 * index
                name, code = self.pointer(entry), self.pointer(entry + 16)
            if self.string(name) == "load":
                return code
        return 0


def _lists(binary: Binary, *names: str) -> list[Section]:
    """Only those of a linked 64-bit file are read."""
    is_read = binary.kind != "object" and binary.architecture not in ("i386", "arm64_32")
    return [each for name in names for each in binary.sections if is_read and each.name == name]


def _slots(binary: Binary, section: Section) -> range:
    return range(section.address, section.address + len(binary.contents(section)), 8)


def class_names(binary: Binary) -> list[str]:
    """The classes that a linked file defines, whether it exports them or not."""
    lists = _lists(binary, "__objc_classlist")
    if not lists:
        return []
    memory = _Memory(binary)
    return [memory.class_name(slot) for each in lists for slot in _slots(binary, each)]


def load_methods(binary: Binary) -> dict[int, str]:
    """Each one's name by its address: those of classes, and then those of categories."""
    lists = _lists(binary, "__objc_nlclslist", "__objc_nlcatlist")
    if not lists:
        return {}
    memory, found = _Memory(binary), {}
    for section in lists:
        for slot in _slots(binary, section):
            owner = memory.pointer(slot)
            if section.name == "__objc_nlclslist":
                methods = memory.pointer(memory.class_data(memory.pointer(owner)) + DATA_METHODS)
                name = memory.class_name(slot)
            else:
                methods = memory.pointer(owner + CATEGORY_CLASS_METHODS)
                name = f"{memory.class_name(owner + CATEGORY_CLASS)}({memory.string(memory.pointer(owner))})"
            if address := memory.load_method(methods):
                found[address] = f"+[{name} load]"
    return found
