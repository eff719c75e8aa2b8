"""Two linkers' images, with their addresses named alike."""

from collections import Counter
from dataclasses import replace
from functools import cache

from macho_file import MachOFile


class View(MachOFile):
    def __init__(self, image):
        super().__init__(image.path, image.directory)
        self.symbol_table = [
            replace(symbol, name=symbol.name.partition(".llvm.")[0]) if ".llvm." in symbol.name else symbol
            for symbol in self.symbol_table
        ]
        self.synonyms = {}
        self.describe = cache(self._describe)

    def _describe(self, address):
        name, plus, offset = super().describe(address).rpartition("+")
        if not (name and offset.isdigit()):
            name, plus, offset = name + plus + offset, "", ""
        section = self.section_at(address)
        if section and section.name == "__TEXT,__const" and (offset or name == section.name):
            # Most constants have no symbol, and their distance from one that has depends on the layout.
            return f"constant {self.read(address, 1).hex()}"
        return self.synonyms.get(name, name) + plus + offset

    def forget(self, names):
        self.symbol_table = [symbol for symbol in self.symbol_table if symbol.name not in names]
        self.exports = {name: export for name, export in self.exports.items() if name not in names}


def views(ours, theirs):
    """Allows for the deliberate differences that change which names there are."""
    ours, theirs = View(ours), View(theirs)
    defined = [symbol for symbol in ours.symbol_table if symbol.kind == "section"]
    their_names = {symbol.name for symbol in theirs.symbol_table}
    shared = {symbol.address for symbol in defined if symbol.name in their_names}
    ours.forget({each.name for each in defined if each.name not in their_names and each.address in shared})
    unbound = {each.name for each in theirs.symbol_table if each.kind == "undefined"} - set(ours.undefined)
    theirs.forget(unbound - {fixup.symbol for fixup in theirs.fixups.values()})
    uses = Counter(symbol.name for symbol in defined)
    for symbol in defined:
        if (symbol.scope, symbol.section, uses[symbol.name]) == ("was hidden", "__TEXT,__text", 1):
            theirs.synonyms[symbol.name] = ours.describe(symbol.address)
    return ours, theirs
