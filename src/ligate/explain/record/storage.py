"""The container of a record: a header, a directory, and named columns that are mapped where they lie."""

import mmap
import os
import stat
import struct

import xxhash

from ligate.core.buffers import align
from ligate.core.errors import LinkError, printable
from ligate.core.output import OutputFile
from ligate.core.parts import render
from ligate.core.threads import Pool
from ligate.explain.record import columns
from ligate.explain.record.columns import Texts, totals
from ligate.explain.record.tables import TABLES, TEXT, Field, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ligate.core.parts import Part

    Source = Callable[[memoryview, int], None]  # fills a buffer with a column's bytes from an offset on

SIGNATURE = b"\x89LIGATE\n"
VERSION = 1
HEADER = struct.Struct("<8sIIQ")  # signature, version, number of columns, size of the file
ENTRY = struct.Struct("<32sQQQ8s")  # name, width, offset, number of rows, checksum
CHECKSUM_SIZE = 8  # of the header and the directory, which it follows
BLOCK_SIZE = 512 << 10  # a column's checksum is the hash of its blocks' hashes, so that threads can share it
TEXT_SUFFIX = ".text"
FORMATS = {1: "B", 4: "i", 8: "l"}

_hash = xxhash.xxh3_64_digest


class _Damaged(Exception):
    pass


def write_tables(path: str, tables: dict[str, Table], pool: Pool) -> None:
    stored = list(_sources(tables))
    end = HEADER.size + len(stored) * ENTRY.size + CHECKSUM_SIZE
    parts: list[Part] = []
    places = []
    for _, width, count, source in stored:
        offset, size, first = align(end, 8), width * count, len(parts)
        parts += [_block(source, offset, at, size) for at in range(0, size, BLOCK_SIZE)]
        places.append((offset, slice(first, len(parts))))
        end = offset + size

    with OutputFile(path, end, executable=False) as file:
        digests = render(parts, lambda _, contents: _hash(contents), pool, file.write)
        start = HEADER.pack(SIGNATURE, VERSION, len(stored), end)
        for (name, width, count, _), (offset, blocks) in zip(stored, places, strict=True):
            start += ENTRY.pack(name.encode(), width, offset, count, _hash(b"".join(digests[blocks])))
        file.write(0, start + _hash(start))


def _block(source: "Source", offset: int, at: int, size: int) -> "Part":
    return offset + at, min(BLOCK_SIZE, size - at), lambda out: source(out, at)


def _sources(tables: dict[str, Table]) -> "Iterator[tuple[str, int, int, Source]]":
    """The name, width, number of rows and source of each column."""
    for table_name, schema in TABLES.items():
        for field_name, field in schema.fields().items():
            name, column = f"{table_name}.{field_name}", getattr(tables[table_name], field_name)
            if field.width == TEXT:
                places = totals(column.length)
                yield name, 4, len(column), _copier(column.length)
                yield name + TEXT_SUFFIX, 1, places[len(column)], _joiner(column, places)
            else:
                yield name, field.width, len(column), _copier(column)


def _copier(column: memoryview) -> "Source":
    contents = memoryview(column).cast("B")

    def copy(out: memoryview, at: int) -> None:
        columns.copy_range(out, contents, at)

    return copy


def _joiner(texts: Texts, places: memoryview) -> "Source":
    return lambda out, at: texts.write(out, places, at)


def read_tables(path: str) -> dict[str, Table]:
    """Check all of the file, so that no query meets a row that does not exist."""
    data, name = _map(path), printable(path)
    if not SIGNATURE.startswith(data[: len(SIGNATURE)]) or not data:
        raise LinkError(f"{name}: not the record of a link\n>>> make one by linking with --explain=FILE")
    try:
        stored = _read_directory(data, name)
        tables = {each: _read_table(each, stored) for each in TABLES}
        for table_name, table in tables.items():
            for field_name, field in table.fields().items():
                if not _is_valid(getattr(table, field_name), field, tables):
                    raise _Damaged(f"damaged: {table_name}.{field_name} holds an impossible value")
    except _Damaged as failure:
        raise LinkError(f"{name}: {failure}") from None
    return tables


def _map(path: str) -> memoryview:
    """Kernels take columns that they could write to, so the mapping is a private copy."""
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            start = file.read(len(SIGNATURE))
            return memoryview(bytearray(start + file.read() if start == SIGNATURE else start))
    except OSError as failure:
        raise LinkError(f"cannot open {printable(path)}: {failure.strerror}") from None


def _read_directory(data: memoryview, path: str) -> dict[str, memoryview]:
    if len(data) < HEADER.size:
        raise _Damaged("truncated: the file ends inside its header")
    _, version, count, size = HEADER.unpack_from(data)
    if version > VERSION:
        raise LinkError(
            f"{path}: the record has version {version}, and this Ligate reads up to version {VERSION}\n"
            ">>> use the release that wrote it, or a later one"
        )
    if len(data) < size:
        raise _Damaged(f"truncated: it has {len(data):,} of its {size:,} bytes")
    end = HEADER.size + count * ENTRY.size
    if not version or _hash(data[:end]) != data[end : end + CHECKSUM_SIZE]:
        raise _Damaged("damaged: its directory does not match its checksum")
    if len(data) > size:
        raise _Damaged(f"damaged: {len(data) - size:,} bytes follow its end")
    stored = {}
    for raw_name, width, offset, rows, checksum in ENTRY.iter_unpack(data[HEADER.size : end]):
        name = printable(raw_name.rstrip(b"\0"))
        if width not in FORMATS or offset % 8 or not end < offset <= size + 8 or offset + width * rows > size:
            raise _Damaged(f"damaged: {name} has an impossible place")
        column, end = data[offset : offset + width * rows], offset + width * rows - 1
        digests = [_hash(column[at : at + BLOCK_SIZE]) for at in range(0, len(column), BLOCK_SIZE)]
        if _hash(b"".join(digests)) != checksum:
            raise _Damaged(f"damaged: {name} does not match its checksum")
        stored[name] = column.cast(FORMATS[width])  # type: ignore[call-overload]
    return stored


def _read_table(table_name: str, stored: dict[str, memoryview]) -> Table:
    def column(name: str, width: int) -> memoryview:
        if name not in stored or stored[name].itemsize != width:
            raise _Damaged(f"damaged: it lacks {name}")
        return stored[name]

    table, counts = TABLES[table_name](), set()
    for field_name, field in table.fields().items():
        name = f"{table_name}.{field_name}"
        values = column(name, field.width or 4)
        counts.add(len(values))
        if field.width == TEXT:
            text, starts = column(name + TEXT_SUFFIX, 1), totals(values)
            if not columns.ints_within(values, 0, len(text) + 1) or starts[-1] != len(text):
                raise _Damaged(f"damaged: {name} holds an impossible length")
            setattr(table, field_name, Texts(text, starts, values))
        else:
            setattr(table, field_name, values)
    if len(counts) > 1:
        raise _Damaged(f"damaged: the columns of {table_name} differ in length")
    table.count = counts.pop()
    return table


def _is_valid(column: memoryview, field: Field, tables: dict[str, Table]) -> bool:
    if field.is_edge:
        return columns.edges_within(column, tables["symbols"].count, tables["nodes"].count)
    if field.is_count:
        rows = tables[field.table].count
        return columns.ints_within(column, 0, rows + 1) and totals(column)[-1] == rows
    if field.table:
        return columns.ints_within(column, field.lowest, tables[field.table].count)
    return field.limit is None or columns.bytes_below(column, field.limit)
