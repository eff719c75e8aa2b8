"""The symbol versions that a file defines, and those that it needs from libraries."""

from struct import unpack_from

from ligate.formats.elf import abi
from ligate.formats.elf.shared import version_chain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Version:
    """`offset` is that of its record in the table. `library` is None if the file defines it."""

    def __init__(self, offset: int, index: int, flags: int, name: bytes, library: bytes | None) -> None:
        self.offset, self.index, self.flags, self.name, self.library = offset, index, flags, name, library
        self.revision = 1
        self.hash = 0
        self.name_offset = 0  # of a definition
        self.parents: list[tuple[int, bytes]] = []  # offsets and names


class Need:
    """A library, with the versions that it must define."""

    def __init__(self, offset: int, revision: int, library: bytes, versions: list[Version]) -> None:
        self.offset, self.revision, self.library, self.versions = offset, revision, library, versions


def _half(table: memoryview, at: int) -> int:
    return int(unpack_from("<H", table, at)[0])


def _word(table: memoryview, at: int) -> int:
    return int(unpack_from("<I", table, at)[0])


def read_definitions(table: memoryview, string: "Callable[[int], bytes]") -> list[Version]:
    versions = []
    for at in version_chain(table, 0, len(table), abi.VERDEF_SIZE) if table else []:
        first, *rest = version_chain(table, at + _word(table, at + abi.VD_AUX), len(table), abi.VERDAUX_SIZE)
        index, flags = _half(table, at + abi.VD_NDX), _half(table, at + abi.VD_FLAGS)
        version = Version(at, index, flags, string(_word(table, first)), None)
        version.revision, version.hash = _half(table, at), _word(table, at + abi.VD_HASH)
        version.name_offset = _word(table, first)
        parent_count = max(_half(table, at + abi.VD_CNT) - 1, 0)
        version.parents = [(each, string(_word(table, each))) for each in rest[:parent_count]]
        versions.append(version)
    return versions


def read_needs(table: memoryview, string: "Callable[[int], bytes]") -> list[Need]:
    needs = []
    for at in version_chain(table, 0, len(table), abi.VERNEED_SIZE) if table else []:
        need = Need(at, _half(table, at), string(_word(table, at + abi.VN_FILE)), [])
        first, count = at + _word(table, at + abi.VN_AUX), _half(table, at + abi.VN_CNT)
        for each in version_chain(table, first, len(table), abi.VERNAUX_SIZE)[:count] if count else []:
            index, flags = _half(table, each + abi.VNA_OTHER), _half(table, each + abi.VNA_FLAGS)
            version = Version(each, index, flags, string(_word(table, each + abi.VNA_NAME)), need.library)
            version.hash = _word(table, each)
            need.versions.append(version)
        needs.append(need)
    return needs
