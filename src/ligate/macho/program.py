"""The tables that describe the loaded objects, together."""

from ligate.macho.atoms import Atoms
from ligate.macho.references import References
from ligate.macho.resolution import Resolver
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols


class Program:
    def __init__(self, symbols: Symbols, resolver: Resolver, atoms: Atoms, references: References) -> None:
        self.symbols, self.resolver, self.atoms, self.references = symbols, resolver, atoms, references
        self.sections: Sections = atoms.sections
        self.files = symbols.files
        self.inputs = self.files.inputs
        self.settings, self.diagnostics = self.inputs.settings, self.inputs.diagnostics
