"""Objects that a plugin made, which messages name by the files that they came from."""

from ligate.elf.files import Files
from ligate.elf.inputs import Input
from ligate.elf.lto.plugin import Claim
from ligate.elf.options.inputs import InputState

SOURCES_SHOWN = 3


class Generated(Input):
    def __init__(self, start: int, size: int, files: Files, claims: dict[int, Claim]) -> None:
        super().__init__("generated code", start, size, InputState())
        self.is_temporary = True
        self.files, self.claims = files, claims

    def describe(self, member: int = -1) -> str:
        return self._describe(list(self.claims), " and ")

    def describe_origin(self, member: int, name: bytes, definition: bytes) -> str:
        mentioning = [file for file, claim in self.claims.items() if _has(claim, name, False)]
        defining = [file for file, claim in self.claims.items() if _has(claim, definition, True)]
        both = [file for file in mentioning if file in defining]
        return self._describe(both or mentioning or defining or list(self.claims), " or ")

    def _describe(self, sources: list[int], joint: str) -> str:
        names = [self.files.describe(file) for file in sources[:SOURCES_SHOWN]]
        if len(sources) > SOURCES_SHOWN:
            names.append(f"{len(sources) - SOURCES_SHOWN} more")
        return f"{joint.join(names)} after link-time optimization"


def _has(claim: Claim, name: bytes, must_define: bool) -> bool:
    return any(each.name == name and not (must_define and each.is_reference) for each in claim.symbols)
