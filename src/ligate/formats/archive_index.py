"""An archive's index: which member defines each name, by the offset of the member's header.

GNU's holds a count, the offsets and then the names, with big-endian numbers. BSD's, which Apple uses,
holds pairs of a name's offset and a member's, and then the names; each of the two follows its size, and
numbers are little-endian. Both have a form with numbers of 64 bits.
"""

from struct import error, pack, unpack_from

from ligate.core.errors import BadInput
from ligate.formats.overlap import Allowance

Index = list[tuple[bytes, int]]

GNU, GNU_64 = b"", b"/SYM64"  # the names of the members that hold them, less the final slash
BSD, BSD_64, SORTED = b"__.SYMDEF", b"__.SYMDEF_64", b" SORTED"


def read_index(kind: bytes, contents: bytes, origin: int) -> Index | None:
    """`origin` is added to each offset. None if `kind` names some other table."""
    kind = kind.removesuffix(SORTED)
    code, width = ("Q", 8) if kind in (GNU_64, BSD_64) else ("I", 4)
    try:
        if kind in (GNU, GNU_64):
            (count,) = unpack_from(f">{code}", contents)
            offsets = unpack_from(f">{count}{code}", contents, width)
            names = contents[(count + 1) * width :].split(b"\0")[:count]
        elif kind in (BSD, BSD_64):
            (size,) = unpack_from(f"<{code}", contents)
            pairs = unpack_from(f"<{size // width}{code}", contents, width)
            strings, offsets = contents[size + 2 * width :] + b"\0", pairs[1::2]
            allowance = Allowance(len(contents), origin)
            names = [allowance.name(strings[at : strings.index(0, at)]) for at in pairs[::2]]
        else:
            return None
        return [(name, origin + offset) for name, offset in zip(names, offsets, strict=True)]
    except (error, ValueError):
        raise BadInput(origin, "damaged: the archive's index is cut short") from None


def write_index(kind: bytes, index: Index) -> bytes:
    """Its size does not depend on the offsets."""
    kind = kind.removesuffix(SORTED)
    code = "Q" if kind in (GNU_64, BSD_64) else "I"
    strings = b"".join([name + b"\0" for name, _ in index])
    if kind in (GNU, GNU_64):
        contents = pack(f">{len(index) + 1}{code}", len(index), *[offset for _, offset in index]) + strings
        return contents + bytes(-len(contents) % (8 if kind == GNU_64 else 2))
    numbers: list[int] = []
    at = 0
    for name, offset in index:
        numbers += at, offset
        at += len(name) + 1
    strings += bytes(-len(strings) % 8)
    pairs = pack(f"<{len(numbers)}{code}", *numbers)
    return pack(f"<{code}", len(pairs)) + pairs + pack(f"<{code}", len(strings)) + strings
