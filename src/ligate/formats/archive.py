"""`ar` archives, ordinary and thin.

An archive is a signature and then members, each a 60-byte header of text followed by its contents,
padded to an even size. A thin archive holds only headers, and names the files that hold the contents.
"""

import cython

from ligate.core.buffers import new_column, read_bytes, require
from ligate.core.native import Bytes, Column, find_byte, i64, inline, native, starts_with, table
from ligate.formats.overlap import check_reuse

SIGNATURE = b"!<arch>\n"
THIN_SIGNATURE = b"!<thin>\n"
SIGNATURE_SIZE = 8
HEADER_SIZE = 60
NAME_WIDTH = 16
AR_DATE, DATE_WIDTH = 16, 12
AR_UID, AR_GID, ID_WIDTH = 28, 34, 6
AR_MODE, MODE_WIDTH = 40, 8
AR_SIZE, SIZE_WIDTH = 48, 10
AR_FMAG = 58


@inline
def _decimal(data: Bytes, start: i64, width: i64) -> i64:
    value = 0
    for at in range(start, start + width):
        if not 0x30 <= data[at] <= 0x39:
            break
        value = value * 10 + data[at] - 0x30
    return value


@table
class Archive:
    """The members of the archive at `start`, without its symbol index and its table of long names."""

    def __init__(self, data: Bytes, start: i64, size: i64) -> None:
        self._data: Bytes = data
        self._start: i64 = start
        self._end: i64 = start + size
        self._long_names: i64 = 0
        self._long_names_end: i64 = 0
        self._named: i64 = 0  # the bytes of long names that members have used
        self.is_thin: bool = starts_with(data, start, b"!<thin>\n")
        self.count: i64 = 0
        self.header: Column = new_column(0)
        self.start: Column = new_column(0)  # of the contents
        self.size: Column = new_column(0)

    def read(self) -> None:
        with cython.nogil:
            self._walk()  # to count
        self.header, self.start, self.size = (
            new_column(self.count),
            new_column(self.count),
            new_column(self.count),
        )
        with cython.nogil:
            self._walk()

    def first_member(self) -> int:
        """The position of the first member's contents, or 0."""
        header = self._start + SIGNATURE_SIZE
        while header + HEADER_SIZE <= self._end and self._is_table(header):
            header += HEADER_SIZE + (_decimal(self._data, header + AR_SIZE, SIZE_WIDTH) + 1 & -2)
        return (
            header + HEADER_SIZE + self._inline_name_size(header) if header + HEADER_SIZE <= self._end else 0
        )

    @native
    def _walk(self) -> None:
        self.count = self._named = 0
        header = self._start + SIGNATURE_SIZE
        while header < self._end:
            require(
                header + HEADER_SIZE <= self._end, self._start, b"truncated: the archive ends inside a header"
            )
            ends_well = starts_with(self._data, header + AR_FMAG, b"`\n")
            require(ends_well, self._start, b"damaged: an archive member has a bad header")
            size = _decimal(self._data, header + AR_SIZE, SIZE_WIDTH)
            is_table = self._is_table(header)
            stored = size if is_table or not self.is_thin else 0
            whole = header + HEADER_SIZE + stored <= self._end
            require(whole, self._start, b"truncated: the archive ends inside a member")
            if starts_with(self._data, header, b"// "):
                self._long_names = header + HEADER_SIZE
                self._long_names_end = self._long_names + size
            if not is_table:
                self._add(header, size)
            header += HEADER_SIZE + stored + (stored & 1)

    @native
    def _is_table(self, header: i64) -> bool:
        if starts_with(self._data, header, b"/"):
            return not 0x30 <= self._data[header + 1] <= 0x39
        name = header + HEADER_SIZE if self._inline_name_size(header) else header
        return starts_with(self._data, name, b"__.SYMDEF")

    @native
    def _inline_name_size(self, header: i64) -> i64:
        """BSD archives put a long name before the contents."""
        return (
            _decimal(self._data, header + 3, NAME_WIDTH - 3) if starts_with(self._data, header, b"#1/") else 0
        )

    @native
    def _add(self, header: i64, size: i64) -> None:
        name_size = self._inline_name_size(header)
        require(name_size <= size, self._start, b"damaged: an archive member has a bad name")
        if self.count < len(self.header):
            self.header[self.count] = header
            self.start[self.count] = header + HEADER_SIZE + name_size
            self.size[self.count] = size - name_size
        else:
            start = self._long_name(header)
            if start:
                self._named += find_byte(self._data, 0x0A, start, self._long_names_end) - start
                check_reuse(self._named, self._end - self._start, self._start)
        self.count += 1

    @native
    def _long_name(self, header: i64) -> i64:
        """Its position in GNU's table of them, or 0."""
        start = self._long_names + _decimal(self._data, header + 1, NAME_WIDTH - 1)
        is_long = starts_with(self._data, header, b"/") and not self._is_table(header)
        return start if is_long and start < self._long_names_end else 0

    def has_index(self) -> bool:
        header: i64 = self._start + SIGNATURE_SIZE
        is_table = header + HEADER_SIZE <= self._end and self._is_table(header)
        return is_table and not starts_with(self._data, header, b"//")

    def index(self) -> list[tuple[bytes, int]] | None:
        """Each name in the index, with the position of its member's header. None if there is no index."""
        if not self.has_index():
            return None
        header: i64 = self._start + SIGNATURE_SIZE
        name_size = self._inline_name_size(header)
        size = _decimal(self._data, header + AR_SIZE, SIZE_WIDTH)
        whole = name_size <= size <= self._end - header - HEADER_SIZE
        require(whole, self._start, b"truncated: the archive ends inside its index")
        contents = read_bytes(self._data, header + HEADER_SIZE + name_size, size - name_size)
        from ligate.formats.archive_index import read_index

        return read_index(self._name_at(header), contents, self._start)

    def indexed_names(self) -> dict[int, list[bytes]]:
        """What the index says that each member defines, by the position of the member's header."""
        names: dict[int, list[bytes]] = {}
        for name, header in self.index() or []:
            names.setdefault(header, []).append(name)
        return names

    def attributes(self, member: i64) -> tuple[int, int, int, int]:
        """A member's time of last change, owner, group and mode."""
        header = self.header[member]
        mode = str(_decimal(self._data, header + AR_MODE, MODE_WIDTH))
        return (
            _decimal(self._data, header + AR_DATE, DATE_WIDTH),
            _decimal(self._data, header + AR_UID, ID_WIDTH),
            _decimal(self._data, header + AR_GID, ID_WIDTH),
            0 if "8" in mode or "9" in mode else int(mode, 8),
        )

    def is_bsd(self) -> bool:
        """GNU ends each name with a slash, or else starts it with one."""
        header: i64 = self._start + SIGNATURE_SIZE
        if header + HEADER_SIZE > self._end:
            return False
        return self._inline_name_size(header) > 0 or b"/" not in read_bytes(self._data, header, NAME_WIDTH)

    def nested_header(self, member: i64) -> int:
        """A thin archive's member can stand for one of an ordinary archive: its header there, or else 0."""
        header = self.header[member]
        colon = find_byte(self._data, 0x3A, header, header + NAME_WIDTH)
        is_nested = self.is_thin and starts_with(self._data, header, b"/")
        return _decimal(self._data, colon + 1, header + NAME_WIDTH - colon - 1) if is_nested else 0

    def name(self, member: i64) -> bytes:
        return self._name_at(self.header[member])

    def _name_at(self, header: i64) -> bytes:
        if self._inline_name_size(header):
            return read_bytes(self._data, header + HEADER_SIZE, self._inline_name_size(header)).rstrip(b"\0")
        start: i64 = self._long_name(header)
        if start:
            end = find_byte(self._data, 0x0A, start, self._long_names_end)
            return read_bytes(self._data, start, end - start).removesuffix(b"/")
        return read_bytes(self._data, header, NAME_WIDTH).rstrip(b" ").removesuffix(b"/")
