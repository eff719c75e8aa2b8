"""The tables that describe the loaded objects, together."""

from ligate.macho.atoms import Atoms
from ligate.macho.references import References
from ligate.macho.resolution import Resolver
from ligate.macho.sections import Sections
from ligate.macho.symbols import Symbols
from ligate.macho.unwind.records import Unwinding


class Program:
    def __init__(
        self, symbols: Symbols, resolver: Resolver, references: References, unwinding: Unwinding
    ) -> None:
        self.symbols, self.resolver, self.references, self.unwinding = (
            symbols,
            resolver,
            references,
            unwinding,
        )
        self.atoms: Atoms = references.atoms
        self.sections: Sections = self.atoms.sections
        self.files = symbols.files
        self.inputs = self.files.inputs
        self.settings, self.diagnostics = self.inputs.settings, self.inputs.diagnostics
