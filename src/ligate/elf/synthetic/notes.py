"""The notes that the linker writes: merged GNU properties, and the build id."""

import os

from ligate.core.columns import rows_with
from ligate.core.errors import BadInput
from ligate.elf import sections as sec
from ligate.elf.arch.base import Architecture
from ligate.elf.files import INTERNAL_FILE
from ligate.elf.sections import Sections
from ligate.elf.settings import Settings
from ligate.formats.elf import abi
from ligate.formats.elf.properties import read_properties, write_properties
from ligate.formats.elf.writing import note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ligate.elf.layout import Segment
    from ligate.elf.synthetic.catalog import Catalog

GNU_PROPERTY_1_NEEDED, INDIRECT_EXTERN_ACCESS = 0xB0008000, 1
GNU_PROPERTY_X86_ISA_1_NEEDED = 0xC0008002

ID_SIZES = {"fast": 20, "tree": 20, "sha1": 20, "md5": 16, "sha256": 32, "uuid": 16}
ID_OFFSET = 16  # after the note's header and its owner's name


class Properties:
    """A promise, such as being ready for a shadow stack, holds only if every object makes it."""

    def __init__(self, sections: Sections, arch: Architecture, settings: Settings) -> None:
        self._files, self._arch = sections.files, arch
        self._by_file = _read_all(sections)
        each_file = list({id(each): each for each in self._by_file.values()}.values())
        if len(self._by_file) < self._files.loaded_object_count() - 1:  # the linker's own object has no say
            each_file.append({})
        keys = {key for each in each_file for key in each}
        merged = {key: _merge(key, [each.get(key) for each in each_file], arch) for key in keys}
        if settings.feature_requests or settings.feature_reports or settings.isa_level:
            self._apply_options(merged, settings)
        if settings.indirect_extern_access is not None:
            others = merged.get(GNU_PROPERTY_1_NEEDED, 0) & ~INDIRECT_EXTERN_ACCESS
            merged[GNU_PROPERTY_1_NEEDED] = others | INDIRECT_EXTERN_ACCESS * settings.indirect_extern_access
        promised = merged.get(arch.feature_property, 0)
        asked = settings.feature_requests
        self.features = {name for name, bit in arch.features.items() if promised & bit or asked.get(name)}
        kept = {key: value for key, value in merged.items() if value}
        self.note = write_properties(kept, self._files.elf.word_size)

    def _apply_options(self, merged: dict[int, int], settings: Settings) -> None:
        key, features = self._arch.feature_property, self._arch.features
        for name, is_on in settings.feature_requests.items():
            if name not in features:
                self._files.inputs.diagnostics.warn(f"{name} is not a feature of this target, and is ignored")
            bit = features.get(name, 0)
            merged[key] = merged.get(key, 0) & ~bit | bit * is_on
        if settings.isa_level and "ibt" in features:
            merged[GNU_PROPERTY_X86_ISA_1_NEEDED] = (
                merged.get(GNU_PROPERTY_X86_ISA_1_NEEDED, 0) | settings.isa_level
            )
        elif settings.isa_level:
            self._files.inputs.diagnostics.warn("x86-64 levels do not apply to this target, and are ignored")
        for name, level in settings.feature_reports.items():
            if level != "none" and name in features and name not in settings.asserted_features:
                self._report(name, level == "error")

    def _report(self, feature: str, is_error: bool) -> None:
        files, diagnostics = self._files, self._files.inputs.diagnostics
        for file in files.loaded:
            promised = self._by_file.get(file, {}).get(self._arch.feature_property, 0)
            is_object = file != INTERNAL_FILE and files.type[file] == abi.ET_REL
            if is_object and not promised & self._arch.features[feature]:
                message = f"{files.describe(file)} is not marked as ready for {feature.upper()}"
                (diagnostics.error if is_error else diagnostics.warn)(message)
        diagnostics.stop_on_errors()


def _read_all(sections: Sections) -> dict[int, dict[int, int]]:
    """The properties of each file that has any. Files with the same bytes share one dictionary."""
    files = sections.files
    data = files.inputs.space.data
    by_file: dict[int, bytes] = {}
    file_of, start_of, size_of = sections.file, sections.start, sections.size
    for section in rows_with(sections.traits, sec.PROPERTIES):
        start = start_of[section]
        contents = bytes(data[start : start + size_of[section]]) if start else b""
        by_file[file_of[section]] = by_file.get(file_of[section], b"") + contents

    parsed = {}
    for contents, file in {contents: file for file, contents in by_file.items()}.items():
        try:
            parsed[contents] = read_properties(contents, files.elf.word_size)
        except ValueError:
            raise BadInput(files.start[file], "damaged: .note.gnu.property is cut short") from None
    return {file: parsed[contents] for file, contents in by_file.items()}


def _merge(key: int, values: list[int | None], arch: Architecture) -> int:
    if key in (abi.GNU_PROPERTY_STACK_SIZE, abi.GNU_PROPERTY_NO_COPY_ON_PROTECTED):
        return max(value or 0 for value in values)
    in_any, in_all = 0, ~0
    for value in values:
        in_any, in_all = in_any | (value or 0), in_all & (value or 0)
    if (
        key == arch.feature_property
        or abi.GNU_PROPERTY_UINT32_AND_LO <= key <= abi.GNU_PROPERTY_UINT32_AND_HI
    ):
        return in_all
    if abi.GNU_PROPERTY_X86_UINT32_AND_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_AND_HI:
        return in_all
    if abi.GNU_PROPERTY_UINT32_OR_LO <= key <= abi.GNU_PROPERTY_UINT32_OR_HI:
        return in_any
    if abi.GNU_PROPERTY_X86_UINT32_OR_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_OR_HI:
        return in_any
    is_usage = abi.GNU_PROPERTY_X86_UINT32_OR_AND_LO <= key <= abi.GNU_PROPERTY_X86_UINT32_OR_AND_HI
    return in_any if is_usage and None not in values else 0


def point_at_properties(segments: "list[Segment]", catalog: "Catalog") -> None:
    """A script can join the properties to other notes, but the loader reads their segment as one note."""
    address, size = catalog.address(b".note.gnu.property") % 2**64, catalog.size(b".note.gnu.property")
    for segment in segments:
        shift = address - segment.address
        if segment.type == abi.PT_GNU_PROPERTY and size and 0 <= shift < segment.file_size:
            segment.address, segment.load_address = address, segment.load_address + shift
            segment.offset += shift
            segment.file_size = segment.memory_size = size
            segment.alignment = min(segment.alignment, catalog.sections.files.elf.word_size)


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
