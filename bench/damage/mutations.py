"""Ways to damage a file. Each takes all its choices from one seeded generator."""

import re
from itertools import accumulate
from random import Random

import xxhash

from bench.damage.regions import Region, regions_of
from ligate.explain.record import storage

COUNTS = (1, 1, 1, 1, 2, 2, 3, 6)  # of changes in one case: with few, more checks are passed
EDGES = [2**bits + step for bits in (7, 8, 12, 15, 16, 24, 28, 31, 32, 40, 47, 63, 64) for step in (-1, 0)]
NUMBERS = [b"0", b"1", b"-1", b"3", b"0x", b"1.2.3.4", b"4096M", b"9" * 5000, *(b"%#x" % n for n in EDGES)]
STRAYS = [b"", b"\0", b"\xff", b"\r", b"\n", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\xc2\xb2", b"\x1b", b"null"]
STRAYS += [bytes([each]) for each in b"\"'\\()[]{}*?#:;,=-!&@$%."]
TOKEN = re.compile(rb"[\w.-]+|\s+|.", re.DOTALL)


class BinaryMutator:
    def __init__(self, contents: bytes, regions: list[Region] | None = None) -> None:
        self.contents, self.regions = contents, regions or regions_of(contents)
        self.weights = list(accumulate(each.weight for each in self.regions))

    def damage(self, chance: Random) -> bytes:
        data = bytearray(self.contents)
        for region in chance.choices(self.regions, cum_weights=self.weights, k=chance.choice(COUNTS)):
            change = chance.choices((_set_field, _copy_record, _fill), (16, 2, 1))[0]
            (_set_digits if region.is_text else change)(data, region, chance)
        if self.contents.startswith(storage.SIGNATURE) and chance.random() < 0.97:
            _renew_checksums(data)
        return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.02 else data)


def _set_field(data: bytearray, region: Region, chance: Random) -> None:
    """An aligned number becomes one that is near it, extreme, or the same field of another record."""
    width = chance.choice([each for each in (1, 1, 2, 4, 4, 4, 8) if each <= region.size])
    at = region.start + width * chance.randrange(region.size // width)
    stride = max(region.record, width)
    other = region.start + (at - region.start + stride * chance.randrange(64)) % region.size
    old = int.from_bytes(data[at : at + width], "little")
    values = (
        0,
        chance.randrange(48),
        -chance.randint(1, 16),
        chance.choice(EDGES),
        1 << chance.randrange(8 * width),
        old ^ 1 << chance.randrange(8 * width),
        old + chance.choice((-1, 1)) * chance.choice((1, 1, 2, 4, 8, 24)),
        len(data) - chance.randrange(16),
        int.from_bytes(data[other : other + width], "little"),
        chance.getrandbits(8 * width),
    )
    data[at : at + width] = (chance.choice(values) % 256**width).to_bytes(width, "little")


def _copy_record(data: bytearray, region: Region, chance: Random) -> None:
    size = min(region.record or chance.choice((4, 8, 16)), region.size)
    source, target = (region.start + size * chance.randrange(region.size // size) for _ in range(2))
    data[target : target + size] = data[source : source + size]


def _fill(data: bytearray, region: Region, chance: Random) -> None:
    """A run of one byte makes an endless string, an enormous LEB128 number or an empty table."""
    at = chance.randrange(region.size)
    size = min(chance.choice((3, 5, 9, 10, 40, region.size)), region.size - at)
    data[region.start + at : region.start + at + size] = bytes([chance.choice(b"\0\x01\x80\xffa")]) * size


def _set_digits(data: bytearray, region: Region, chance: Random) -> None:
    """The fields of an archive member's header start at these offsets."""
    at = chance.choice((0, 0, 1, 3, 16, 28, 34, 40, 48, 48, 48, 58))
    number = b"%d" % chance.choice((chance.randrange(100), chance.randrange(len(data)), *EDGES[::5]))
    text = chance.choice((b"", b"", b"", b"/", b"#1/", b"-", b"//", b"/0:")) + number + b"   "
    text = text[: region.size - at]
    data[region.start + at : region.start + at + len(text)] = text


def _renew_checksums(data: bytearray) -> None:
    """Or every damaged record of a link would be refused at once. Each column here is one block."""
    digest, count = xxhash.xxh3_64_digest, storage.HEADER.unpack_from(data)[2]
    end = storage.HEADER.size + count * storage.ENTRY.size
    if end + storage.CHECKSUM_SIZE > len(data):
        return
    for at in range(storage.HEADER.size, end, storage.ENTRY.size):
        name, width, offset, rows, _ = storage.ENTRY.unpack_from(data, at)
        column = bytes(data[offset : offset + width * rows])
        storage.ENTRY.pack_into(data, at, name, width, offset, rows, digest(column and digest(column)))
    data[end : end + storage.CHECKSUM_SIZE] = digest(bytes(data[:end]))


class TextMutator:
    def __init__(self, contents: bytes) -> None:
        self.tokens: list[bytes] = TOKEN.findall(contents)
        self.words = [each for each in self.tokens if each[:1].isalpha() or each[:1] in b"_.-"]
        self.numbers = [at for at, each in enumerate(self.tokens) if each[:1].isdigit()]
        self.places = [at for at, each in enumerate(self.tokens) if not each.isspace()]

    def damage(self, chance: Random) -> bytes:
        """Changes of a number or of whole lines keep the syntax, and so reach what follows the parser."""
        tokens = list(self.tokens)
        for _ in range(chance.choice(COUNTS)):
            at, kind = chance.choice(self.places), chance.random()
            if kind < 0.25 and self.numbers:
                tokens[chance.choice(self.numbers)] = chance.choice(NUMBERS)
            elif kind < 0.45:
                tokens[at] = chance.choice(self.words)
            elif kind < 0.6:
                tokens[at] = chance.choice((b"", tokens[at])) + chance.choice(STRAYS)
            elif kind < 0.65:
                tokens[at] = b"".join(self.tokens[at : at + chance.randint(1, 5)]) * chance.choice((2, 600))
            else:
                tokens[at] += _LINE_MARK
        lines = b"".join(tokens).splitlines(keepends=True)
        for at in [at for at, line in enumerate(lines) if _LINE_MARK in line]:
            line, lines[at] = lines[at], chance.choice((b"", lines[at]))
            lines[chance.randrange(len(lines))] += chance.choice((b"", line))
        text = b"".join(lines).replace(_LINE_MARK, b"")
        return text[: chance.randrange(len(text) + 1)] if chance.random() < 0.03 else text


_LINE_MARK = b"\x01"  # on a line that is to be dropped, moved or repeated
