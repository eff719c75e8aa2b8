"""Find the definitions that several images have in common: the trace of one static library in each."""

from collections.abc import Iterator

from ligate.tools.api import Symbol
from ligate.tools.audit import conventions
from ligate.tools.audit.effects import used_directly
from ligate.tools.audit.likeness import are_alike, is_function
from ligate.tools.process.images import Definition, Image, Process, by_name

MANY = 32  # names, with which sizes are enough to tell that two images hold one library


class Group:
    """Names that the same images all define alike. `tables` gives each image's definitions."""

    def __init__(self, tables: dict[Image, dict[str, Symbol]], names: list[str]) -> None:
        self.images, self._tables = list(tables), tables
        self.names = [each for each in names if self._is_alike(each, len(names) > MANY)]
        self.symbols = [tables[self.images[0]][each] for each in self.names]
        self.symbols.sort(key=lambda each: each.kind == "function")
        self.has_code = any(each.kind == "function" for each in self.symbols)
        self.variables = {each for each in self.names if _is_variable(self.definitions(each)[0])}

    def definitions(self, name: str) -> list[Definition]:
        return [Definition(image, table[name]) for image, table in self._tables.items()]

    def _is_alike(self, name: str, by_size: bool) -> bool:
        first, *others = self.definitions(name)
        return any(are_alike(first, each, by_size) for each in others)

    def are_separated(self, symbols: list[Symbol], images: list[Image]) -> bool:
        """Whether someone has hidden these images' copies from each other, or given each its own version."""
        for symbol in symbols:
            copies = (self._tables[image][symbol.name] for image in images)
            versions = [each.version for each in copies if each.binding != "local"]
            if len(set(versions)) < len(versions):
                return False
        return True

    def in_use(self, image: Image, bound: set[tuple[Image, str]]) -> list[Definition]:
        """An image's own copies that something calls or uses."""
        copies = [Definition(image, self._tables[image][each]) for each in self.names]
        diverted = {
            each.symbol.name for each in image.lookups if each.found and each.found.image is not image
        }
        # Once calls go through the loader, direct ones are the idle copy's own: recursion, or cold parts.
        is_idle = any(is_function(each) and each.symbol.name in diverted for each in copies)
        direct = set() if is_idle else used_directly(image, copies) - diverted
        return [each for each in copies if each.symbol.name in direct or (image, each.symbol.name) in bound]


def _is_variable(definition: Definition) -> bool:
    symbol = definition.symbol
    return symbol.kind == "tls" or (symbol.kind == "object" and definition.image.is_mutable(symbol.address))


def _definitions(image: Image) -> dict[str, Symbol]:
    """Its exports, and the private symbols that have not been stripped."""
    binary = image.binary
    if not binary or binary.symbols is binary.dynamic_symbols:
        return image.exports
    kinds = ("function", "object", "tls")
    return (
        by_name(each for each in binary.symbols if each.binding == "local" and each.kind in kinds)
        | image.exports
    )


def _is_generated(name: str) -> bool:
    """Whether a private name is the compiler's or the standard library's own."""
    if name.startswith("_Z"):
        return name.startswith(("_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu", "_ZT", "_ZGV", "_Z41__static"))
    return name.startswith(("_", ".", "DW.", "GCC_", "OUTLINED_", "CSWTCH"))


def find_groups(process: Process) -> Iterator[Group]:
    examined = [each for each in process.images if not (conventions.is_runtime(each) or each.is_preloaded)]
    tables = {each: _definitions(each) for each in examined}
    seen: set[str] = set()
    shared: set[str] = set()
    for table in tables.values():
        shared |= seen.intersection(table)
        seen.update(table)
    holders: dict[str, list[Image]] = {}
    for image, table in tables.items():
        for name in sorted(shared.intersection(table)):
            is_generated = table[name].binding == "local" and _is_generated(conventions.bare(image, name))
            if conventions.is_ordinary(Definition(image, table[name])) and not is_generated:
                holders.setdefault(name, []).append(image)
    names: dict[tuple[Image, ...], list[str]] = {}
    for name, images in holders.items():
        if len(images) > 1:
            names.setdefault(tuple(images), []).append(name)
    groups = (Group({each: tables[each] for each in images}, own) for images, own in names.items())
    return (each for each in groups if each.names)
