"""All the names of a column at once, printable and in blocks."""

from ligate.core.buffers import ints_of, new_column, new_ints
from ligate.core.errors import printable
from ligate.core.threads import Pool
from ligate.explain.record.columns import Texts
from ligate.explain.record.reading import Record
from ligate.tools.listing import Strings
from ligate.tools.spelling import LLVM, MACHO, respell

NAMES_PER_BLOCK = 2048
PLAIN = bytes(range(0x20, 0x7F))


def blocks_of(texts: Texts | Strings) -> list[bytes]:
    """In UTF-8, with a line a name. No printable name holds a line feed."""
    strings, rows = Strings(texts.data, texts.start, texts.length), ints_of(list(range(len(texts.length))))
    return [_lines(strings, rows[at : at + NAMES_PER_BLOCK]) for at in range(0, len(rows), NAMES_PER_BLOCK)]


def _lines(strings: Strings, rows: memoryview) -> bytes:
    joined = strings.joined(rows)
    if joined.translate(None, PLAIN) == bytes(len(rows) - 1):
        return joined.replace(b"\0", b"\n")
    return "\n".join(printable(strings.text(row)) for row in rows).encode()


def spelled_blocks(record: Record, blocks: list[bytes], pool: Pool) -> list[bytes]:
    """The symbols' names, demangled. `blocks` are those of the names as they are."""
    count = record.symbols.count
    if not count:
        return []
    strings, rows = Strings(memoryview(b""), new_column(count), new_ints(count)), ints_of(list(range(count)))
    strings.replace(rows, [block.replace(b"\n", b"\0") for block in blocks], False)
    respell(strings, rows, MACHO if record.is_macho else LLVM, pool)
    return [_completed(record, *pair) for pair in zip(blocks, blocks_of(strings), strict=True)]


def _completed(record: Record, names: bytes, spelled: bytes) -> bytes:
    """LLVM's demangler refuses a name that ends in `@VERSION`, and leaves Rust's escapes in."""
    if b"@" not in spelled and b"$" not in spelled:
        return spelled
    return b"\n".join(
        printable(record.demangled(name)).encode() if b"@" in text or b"$" in text else text
        for name, text in zip(names.split(b"\n"), spelled.split(b"\n"), strict=True)
    )


def names_in(blocks: list[bytes]) -> list[str]:
    return [name for block in blocks for name in block.decode().split("\n")]
