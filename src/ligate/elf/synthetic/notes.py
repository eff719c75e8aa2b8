"""The notes that the linker writes: merged GNU properties, and the build id."""

import os

from ligate.core.columns import rows_with
from ligate.core.errors import BadInput
from ligate.elf import sections as sec
from ligate.elf.sections import Sections
from ligate.formats.elf import abi
from ligate.formats.elf.properties import read_properties
from ligate.formats.elf.writing import note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

ID_SIZES = {"fast": 20, "tree": 20, "sha1": 20, "md5": 16, "sha256": 32, "uuid": 16}
ID_OFFSET = 16  # after the note's header and its owner's name


def merge_properties(sections: Sections) -> dict[int, int]:
    """A promise, such as being ready for a shadow stack, holds only if every object makes it."""
    files = sections.files
    data, word_size = files.inputs.space.data, files.elf.word_size
    by_file: dict[int, bytes] = {}
    file_of, start_of, size_of = sections.file, sections.start, sections.size
    for section in rows_with(sections.traits, sec.PROPERTIES):
        start = start_of[section]
        contents = bytes(data[start : start + size_of[section]]) if start else b""
        by_file[file_of[section]] = by_file.get(file_of[section], b"") + contents

    each_file = []
    for contents, file in {contents: file for file, contents in by_file.items()}.items():
        try:
            each_file.append(read_properties(contents, word_size))
        except ValueError:
            raise BadInput(files.start[file], "damaged: .note.gnu.property is cut short") from None
    if len(by_file) < files.loaded_object_count() - 1:  # the linker's own object has no say
        each_file.append({})
    merged = {key: _merge(key, [each.get(key) for each in each_file]) for own in each_file for key in own}
    return {key: value for key, value in merged.items() if value}


def _merge(key: int, values: list[int | None]) -> int:
    in_any, in_all = 0, ~0
    for value in values:
        in_any, in_all = in_any | (value or 0), in_all & (value or 0)
    if abi.GNU_PROPERTY_UINT32_AND_LO <= key <= abi.GNU_PROPERTY_UINT32_AND_HI:
        return in_all
    if abi.GNU_PROPERTY_X86_UINT32_AND_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_AND_HI:
        return in_all
    if abi.GNU_PROPERTY_UINT32_OR_LO <= key <= abi.GNU_PROPERTY_UINT32_OR_HI:
        return in_any
    if abi.GNU_PROPERTY_X86_UINT32_OR_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_OR_HI:
        return in_any
    is_usage = abi.GNU_PROPERTY_X86_UINT32_OR_AND_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_OR_AND_HI
    return in_any if is_usage and None not in values else 0


class BuildId:
    """A hash of the output's parts, which are hashed as they are written, on many threads."""

    def __init__(self, style: str) -> None:
        self.note = b""
        self.hash: Callable[[bytes | memoryview], bytes] | None = None
        if style.startswith("0x"):
            self.note = note(b"GNU", abi.NT_GNU_BUILD_ID, bytes.fromhex(style[2:]))
        elif style == "uuid":
            self.note = note(b"GNU", abi.NT_GNU_BUILD_ID, os.urandom(ID_SIZES[style]))
        elif style != "none":
            self.note = note(b"GNU", abi.NT_GNU_BUILD_ID, bytes(ID_SIZES[style]))
            self.hash = _hash_function(style)

    def combine(self, digests: list[bytes]) -> bytes:
        assert self.hash
        first = self.hash(b"".join(digests))
        return (first + self.hash(first))[: len(self.note) - ID_OFFSET]


def _hash_function(style: str) -> "Callable[[bytes | memoryview], bytes]":
    if style in ("fast", "tree"):
        import xxhash

        return xxhash.xxh3_128_digest
    import hashlib

    return lambda contents: hashlib.new(style, contents, usedforsecurity=False).digest()
