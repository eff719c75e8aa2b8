"""The symbol versions that a file defines, and those that it needs from libraries."""

from struct import unpack_from

from ligate.formats.elf import abi
from ligate.formats.elf.shared import version_chain
from ligate.formats.overlap import Allowance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

RECORD_COST = 256  # bytes, as an object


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


class _Reader:
    """Follows chains and names, within the allowance of a file of some size."""

    def __init__(self, table: memoryview, string: "Callable[[int], bytes]", size: int) -> None:
        self._table, self._string, self._allowance = table, string, Allowance(size, 0)

    def chain(self, first: int, size: int) -> list[int]:
        found = version_chain(self._table, first, len(self._table), size)
        self._allowance.spend(RECORD_COST * len(found))
        return found

    def name(self, at: int) -> bytes:
        return self._allowance.name(self._string(_word(self._table, at)))


def read_definitions(table: memoryview, string: "Callable[[int], bytes]", file_size: int) -> list[Version]:
    versions, reader = [], _Reader(table, string, file_size)
    for at in reader.chain(0, abi.VERDEF_SIZE) if table else []:
        first, *rest = reader.chain(at + _word(table, at + abi.VD_AUX), abi.VERDAUX_SIZE)
        index, flags = _half(table, at + abi.VD_NDX), _half(table, at + abi.VD_FLAGS)
        version = Version(at, index, flags, reader.name(first), None)
        version.revision, version.hash = _half(table, at), _word(table, at + abi.VD_HASH)
        version.name_offset = _word(table, first)
        parent_count = max(_half(table, at + abi.VD_CNT) - 1, 0)
        version.parents = [(each, reader.name(each)) for each in rest[:parent_count]]
        versions.append(version)
    return versions


def read_needs(table: memoryview, string: "Callable[[int], bytes]", file_size: int) -> list[Need]:
    needs, reader = [], _Reader(table, string, file_size)
    for at in reader.chain(0, abi.VERNEED_SIZE) if table else []:
        need = Need(at, _half(table, at), reader.name(at + abi.VN_FILE), [])
        first, count = at + _word(table, at + abi.VN_AUX), _half(table, at + abi.VN_CNT)
        for each in reader.chain(first, abi.VERNAUX_SIZE)[:count] if count else []:
            index, flags = _half(table, each + abi.VNA_OTHER), _half(table, each + abi.VNA_FLAGS)
            version = Version(each, index, flags, reader.name(each + abi.VNA_NAME), need.library)
            version.hash = _word(table, each)
            need.versions.append(version)
        needs.append(need)
    return needs
