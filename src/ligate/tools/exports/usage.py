"""Decide which of a library's exports must stay, and count what the others cost."""

import os
from collections import Counter
from typing import NamedTuple

from ligate.core.globs import NO_MATCH, first_matches
from ligate.tools.api import Binary, Symbol
from ligate.tools.api.records import stored
from ligate.tools.audit.conventions import bare, is_linker_made
from ligate.tools.process import assemble
from ligate.tools.process.images import Image

# Why an export stays.
USED, SHARED, KEPT, TYPE_INFORMATION, REEXPORTED = "used", "shared", "kept", "type_information", "reexported"
TYPE_PREFIXES = ("_ZTI", "_ZTS", "OBJC_EHTYPE_$_")
GUARD = "_ZGV"


class Stake(NamedTuple):
    table_bytes: int  # in the loader's tables of symbols
    content_bytes: int  # of code and data, which the linker may drop once they are hidden
    relocations: int
    lookups: int


class Usage:
    """`reasons` says why each name stays. A name stays with all its versions or with none."""

    def __init__(self, library: Image, exports: list[Symbol]) -> None:
        self.library, self.exports = library, exports
        self.reasons: dict[str, str] = {}
        self.strangers: list[str] = []  # clients that take nothing from it
        self.missing: dict[str, None] = {}  # libraries of the clients that could not be read

    @property
    def unused(self) -> list[Symbol]:
        return [each for each in self.exports if each.name not in self.reasons]

    def _keep(self, names: "set[str] | list[str]", reason: str) -> None:
        self.reasons = dict.fromkeys(names, reason) | self.reasons

    def add_clients(self, clients: list[Binary], library: Binary, root: str) -> None:
        """The other libraries that a client loads are clients too. Names count, however bound."""
        own, shared = self.library.exports.keys(), set[str]()
        for client in clients:
            process = assemble(client, [library], root)
            used: set[str] = set()
            for image in (each for each in process.images if each.binary and not self._is_library(each)):
                used |= own & _wanted(image)
                # The loader makes one of two definitions, and hiding this one would make them two.
                shared |= {name for name in own & image.exports.keys() if not is_linker_made(image, name)}
                self.missing |= {
                    each.name: None for each in image.needs if not (each.image or each.is_optional)
                }
            self.strangers += [client.path] * (not used)
            self._keep(used, USED)
        self._keep(shared & self._interposable(), SHARED)

    def _interposable(self) -> set[str]:
        """In a two-level namespace, only weak definitions and those that the library looks up."""
        if self.library.binary and self.library.binary.format == "elf":
            return set(self.library.exports)
        weak = {each.name for each in self.exports if each.binding == "weak"}
        return weak | {each.symbol.name for each in self.library.lookups}

    def _is_library(self, image: Image) -> bool:
        is_named = bool(image.binary and image.binary.name) and image.name == self.library.name
        return is_named or os.path.samefile(image.path, self.library.path)

    def add_patterns(self, patterns: list[str]) -> list[str]:
        """Each is tried on stored, C and demangled names. Gives those that match none."""
        if not patterns:
            return []
        names = [each.name for each in self.exports]
        spellings = [
            *names,
            *(bare(self.library, each) for each in names),
            *(each.demangled for each in self.exports),
        ]
        texts, idle = list(map(stored, spellings)), []
        for pattern in patterns:
            matches = first_matches([stored(pattern)], texts)
            found = {name for name, match in zip(names * 3, matches, strict=True) if match != NO_MATCH}
            self._keep(found, KEPT)
            idle += [pattern] * (not found)
        return idle

    def add_implied(self) -> None:
        """A catch may compare types by address, in a client that imports nothing for them."""
        prefix, exports = self.library.prefix, self.exports
        self._keep(
            [it.name for it in exports if bare(self.library, it.name).startswith(TYPE_PREFIXES)],
            TYPE_INFORMATION,
        )
        self._keep([each.name for each in exports if each.place == "alias"], REEXPORTED)
        # With a guard of its own, the library would construct a shared variable again.
        guards = {prefix + GUARD + name.removeprefix(prefix + "_Z") for name in self.reasons}
        self._keep(guards & self.library.exports.keys(), SHARED)

    def counts(self) -> Counter[str]:
        return Counter(self.reasons.get(each.name, "unused") for each in self.exports)

    def stake(self) -> Stake:
        unused = self.unused
        names = {each.name for each in unused}
        lookups = [each for each in self.library.lookups if each.symbol.name in names]
        contents = {each.address: each.size for each in unused}
        return Stake(
            self.library.table_bytes(unused),
            sum(contents.values()),
            sum(each.count for each in lookups),
            len(lookups),
        )


def _wanted(image: Image) -> set[str]:
    """What it looks up or imports, and the names for which its re-exports stand."""
    names = {each.symbol.name for each in image.lookups}
    names.update(each.name for each in (image.binary.imports if image.binary else ()))
    if image.prefix:
        names.update(each.alias_of for each in image.exports.values() if each.alias_of)
    return names
